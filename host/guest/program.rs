//! A linked guest, and running one life of it in either world.

use std::sync::Arc;

use wasmtime::component::ResourceTableError;
use wasmtime::{Engine, Result, Store, WasmBacktrace};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::bindings::CommandPre;

use super::library::{Library, Started};
use super::link::{imports_ready, link_component, link_module, mismatch};
use super::load::Compiled;
use super::source::once_each;
use super::symbols::{Stack, SymbolCache};
use super::watch::{Killed, watch};
use super::workload::Workload;
use super::{
    Context, DefineWasi, Embedding, LoadError, Loader, Neighbours, Problem, Run, Source, State, Vitals, World,
};
use crate::Signal;
use crate::lifecycle::GuestId;
use crate::record::{Cause, Limit, Trap};
use crate::scenario::Guest;

/// Room for a short list that names one handle many times, however low `max_handles` is.
const SPARE_HANDLES: usize = 1024;
/// Wasmtime's error for its own count of handles has no type.
const TOO_MANY_HANDLES: &str = "store handle limit exceeded";

/// The guest chose to die by this signal.
#[derive(Debug, thiserror::Error)]
#[error("the guest died by {0}")]
pub(crate) struct DiedBy(pub(crate) Signal);

/// A guest that is ready to instantiate.
pub(crate) struct Program<W: 'static> {
    entry: Entry<W>,
    engine: Engine,
    file: Arc<SymbolCache>,
    announces_ready: bool,
    embedding: Option<Arc<dyn Embedding>>,
}

enum Entry<W: 'static> {
    Module(wasmtime::InstancePre<State<W>>),
    Component(CommandPre<State<W>>),
    Plugin(Library<W>, Workload),
}

impl<W: World> Program<W> {
    /// One for each source. Sources that are shared give programs that are shared.
    pub(crate) fn link_all(
        sources: &[Arc<Source>],
        engine: &Engine,
        loader: &Loader,
        wasi: DefineWasi<W>,
    ) -> Result<Vec<Arc<Self>>, LoadError> {
        once_each(sources, Arc::as_ptr, |source| Self::link(source, engine, loader, wasi))
    }

    pub(crate) fn link(
        source: &Source,
        engine: &Engine,
        loader: &Loader,
        wasi: DefineWasi<W>,
    ) -> Result<Self, LoadError> {
        let embedding = loader.embedding.clone();
        let linked = loader.compile(engine, source).and_then(|compiled| {
            let library = match compiled {
                Compiled::Module(module) => Library::Module(link_module(&module, embedding.as_deref())?),
                Compiled::Component(component) => {
                    Library::Component(link_component(&component, wasi, embedding.as_deref())?)
                }
            };
            match &source.calls {
                None => command(library),
                // A plugin is ready when the host has started it, however much it waits before.
                Some(calls) => {
                    Workload::of(&library, calls).map(|workload| (Entry::Plugin(library, workload), true))
                }
            }
        });
        let (entry, announces_ready) =
            linked.map_err(|problem| LoadError { path: source.path.clone(), problem })?;
        let file = Arc::new(SymbolCache::new(source.wasm.clone()));
        Ok(Self { entry, engine: engine.clone(), file, announces_ready, embedding })
    }

    pub(crate) fn is_preview_1(&self) -> bool {
        matches!(self.entry, Entry::Module(_) | Entry::Plugin(Library::Module(_), _))
    }

    /// Whether Go's compiler made it. That puts its build ID in the first section.
    pub(crate) fn is_go(&self) -> bool {
        let first = wasmparser::Parser::new(0).parse_all(&self.file.wasm).nth(1);
        matches!(first, Some(Ok(wasmparser::Payload::CustomSection(section))) if section.name() == "go:buildid")
    }

    pub(crate) fn new_vitals(&self, neighbours: Neighbours) -> Arc<Vitals> {
        Arc::new(Vitals::new(self.file.clone(), neighbours))
    }

    pub(crate) fn new_context(
        &self,
        guest: GuestId,
        settings: &Guest,
        run: Arc<dyn Run>,
        vitals: Arc<Vitals>,
    ) -> Context {
        let mut context = Context::new(guest, settings, run, vitals);
        context.backtraces = self.engine.get_wasm_backtrace_max_frames() > 0;
        if self.is_preview_1() {
            super::preview_1::provide_descriptors(&context, settings);
        }
        if self.announces_ready {
            context.expect_explicit_ready();
        }
        if let Some(embedding) = &self.embedding {
            context.embedded = embedding.new_state();
        }
        context
    }

    /// A store that is limited, metered and watched.
    pub(crate) fn new_store(&self, mut state: State<W>) -> Result<Store<State<W>>> {
        let max_handles = state.context.max_handles as usize;
        state.world.table().set_max_capacity(max_handles);
        if W::TAKES_DESCRIPTORS {
            state.context.share_descriptors();
        }
        let mut store = Store::new(&self.engine, state);
        // Wasmtime's own count takes in the guest's own resources, and a handle again while it is lent to a call.
        store.set_max_component_handles(max_handles.saturating_mul(2).saturating_add(SPARE_HANDLES));
        store.limiter(|state| &mut state.context);
        let metered = self.engine.get_consume_fuel();
        if metered {
            store.set_fuel(u64::MAX)?;
            store.fuel_async_yield_interval(Some(W::FUEL_SLICE))?;
        }
        store.call_hook(move |store, transition| watch(store, transition, metered));
        Ok(store)
    }

    /// Instantiates and runs the guest, and says how it ended, unless it was killed.
    ///
    /// To kill it, mark its [`Vitals`] and drop this future.
    pub(crate) async fn run(&self, store: &mut Store<State<W>>) -> Option<Cause> {
        match self.call_main(store).await {
            Ok(code) => Some(Cause::Exit { code }),
            Err(error) => cause_of(&mut store.data_mut().context, &error),
        }
    }

    /// Instantiates a plugin and starts it, for an embedder to call.
    pub(crate) async fn start(&self, store: &mut Store<State<W>>) -> Result<Started> {
        match &self.entry {
            Entry::Plugin(library, _) => library.start(store).await,
            Entry::Module(_) | Entry::Component(_) => wasmtime::bail!("the guest was linked as a command"),
        }
    }

    async fn call_main(&self, store: &mut Store<State<W>>) -> Result<u8> {
        match &self.entry {
            Entry::Module(module) => {
                let instance = module.instantiate_async(&mut *store).await?;
                start_counting(store)?;
                let start = instance.get_typed_func::<(), ()>(&mut *store, "_start")?;
                start.call_async(store, ()).await.map(|()| 0)
            }
            Entry::Component(component) => {
                let command = component.instantiate_async(&mut *store).await?;
                start_counting(store)?;
                command.wasi_cli_run().call_run(store).await.map(|result| result.is_err().into())
            }
            Entry::Plugin(library, workload) => workload.run(library, store).await.map(|()| 0),
        }
    }
}

/// How a guest ended, if a call into it failed with `error`, unless it was killed.
pub(crate) fn cause_of(context: &mut Context, error: &wasmtime::Error) -> Option<Cause> {
    if let Some(I32Exit(code)) = error.downcast_ref() {
        // As on Unix, only the low byte counts.
        Some(Cause::Exit { code: *code as u8 })
    } else if let Some(DiedBy(signal)) = error.downcast_ref() {
        Some(Cause::Signal { signal: *signal })
    } else if error.is::<Killed>() {
        None
    } else {
        Some(Cause::Trap(describe_trap(context, error)))
    }
}

/// Ends the free fuel of instantiation, and begins a fresh slice.
pub(super) fn start_counting<W: World>(store: &mut Store<State<W>>) -> Result<()> {
    if store.engine().get_consume_fuel() {
        let left = store.get_fuel()?;
        let context = &mut store.data_mut().context;
        context.free_fuel = context.free_fuel.min(u64::MAX - left);
        store.set_fuel(left)?;
    }
    Ok(())
}

/// The entry of a command, and whether it announces when it is ready.
fn command<W: World>(library: Library<W>) -> Result<(Entry<W>, bool), Problem> {
    match library {
        Library::Module(module) => {
            let start = module.module().get_export("_start").and_then(|export| export.func().cloned());
            if start.is_none_or(|start| start.params().len() + start.results().len() > 0) {
                return Err(Problem::NotACommand("_start: func()"));
            }
            Ok((Entry::Module(module), false))
        }
        Library::Component(component) => {
            let announces_ready = imports_ready(component.component());
            Ok((Entry::Component(CommandPre::new(component).map_err(mismatch)?), announces_ready))
        }
    }
}

fn describe_trap(context: &mut Context, error: &wasmtime::Error) -> Trap {
    context.ledger().stack = error.downcast_ref::<WasmBacktrace>().map(Stack::from).unwrap_or_default();
    let message = error.root_cause().to_string();
    if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) || message.ends_with(TOO_MANY_HANDLES) {
        context.meet_limit(Limit::MaxHandles(context.max_handles));
    }
    Trap {
        message: super::context::label(message.trim_start_matches("wasm trap: ")),
        limit: context.limit_met,
    }
}
