//! The life of a plugin in a run: start, a list of calls, shutdown.

use std::sync::Arc;

use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, ComponentExportIndex};
use wasmtime::error::Context as _;
use wasmtime::{Module, Result, Store, Val, component};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::StreamError;

use super::inspect::HOOKS;
use super::library::{Exports, Library, Started, hear_signals};
use super::{Problem, Reason, State, Vitals, World, label, wave};
use crate::Signal;
use crate::lifecycle::Life;
use crate::record::{Kind, Task};
use crate::scenario::Invocation;
use crate::scenario::text::suggest;

/// Calls that are known to fit the plugin's exports.
pub(super) struct Workload(Vec<Call>);

struct Call {
    label: String,
    target: Target,
}

enum Target {
    Module { name: String, arguments: Vec<Val>, results: usize },
    Component { index: ComponentExportIndex, arguments: Vec<component::Val>, result: Option<wave::Type> },
}

impl Workload {
    pub(super) fn of<W>(library: &Library<W>, calls: &[Invocation]) -> Result<Self, Problem> {
        let check = |call: &Invocation| {
            let target = match library {
                Library::Module(module) => in_module(module.module(), call),
                Library::Component(component) => in_component(component.component(), call),
            };
            let label = label(&call.to_string());
            match target {
                Ok(target) => Ok(Call { label, target }),
                Err(reason) => Err(Problem::Call { call: label, reason }),
            }
        };
        calls.iter().map(check).collect::<Result<_, _>>().map(Self)
    }

    /// The host listens for the plugin. A stop lets the call in progress finish, and no other begin.
    pub(super) async fn run<W: World>(
        &self,
        library: &Library<W>,
        store: &mut Store<State<W>>,
    ) -> Result<()> {
        let listener = store.data_mut().context.life(|life, _| life.listen(&Signal::CATCHABLE));
        let Started { exports, hooks } = library.start(store).await?;
        // What the host does on the guest's behalf waits its turn as a host call does, so the world can act first.
        let state = store.data_mut();
        state.world.before_call().await;
        state.context.life(Life::become_ready);
        let mut calls = self.0.iter().peekable();
        let stop = loop {
            let state = store.data_mut();
            state.world.before_call().await;
            let (stop, is_draining) =
                state.context.life(|life, turn| (hear_signals(life, turn, listener), life.is_draining()));
            match calls.next_if(|_| !is_draining) {
                Some(call) => call.make(&exports, store).await?,
                None => break stop,
            }
        };
        store.data_mut().context.life(Life::retire);
        if let Some(hooks) = hooks {
            hooks.shut_down(store, stop.map_or(Reason::Retired, Reason::Signal)).await?;
        }
        // Nobody asked for the rest to be skipped, so it was the plugin's own fault that cut the calls short.
        if stop.is_none() && calls.peek().is_some() { Err(I32Exit(1).into()) } else { Ok(()) }
    }
}

/// A call in progress, which is lost work unless it returns.
struct InFlight<'a> {
    label: &'a str,
    vitals: Option<Arc<Vitals>>,
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.vitals.iter().for_each(|vitals| vitals.ledger().lose_task(self.label));
    }
}

impl Call {
    async fn make<W: World>(&self, exports: &Exports, store: &mut Store<State<W>>) -> Result<()> {
        let context = &mut store.data_mut().context;
        context.tasks_started += 1;
        let task = Task { id: context.tasks_started, label: self.label.clone() };
        context.emit(Kind::TaskStarted(task.clone()));
        let mut in_flight = InFlight { label: &self.label, vitals: Some(context.vitals.clone()) };

        let text = self.target.call(exports, store).await?;
        let state = store.data_mut();
        state.world.before_call().await;
        in_flight.vitals = None;
        state.context.emit(Kind::TaskFinished(task));
        state.context.progress();
        state.world.stdout().blocking_write_and_flush(text.into()).await.map_err(|error| match error {
            StreamError::Trap(error) => error,
            error => wasmtime::format_err!("cannot print the result of `{}`: {error}", self.label),
        })
    }
}

impl Target {
    /// Returns the results as lines of text.
    async fn call<W: World>(&self, exports: &Exports, store: &mut Store<State<W>>) -> Result<String> {
        const MISSING: &str = "the instance lacks an export of its guest";
        match (self, exports) {
            (Self::Module { name, arguments, results }, Exports::Module(instance)) => {
                let mut results = vec![Val::I32(0); *results];
                let function = instance.get_func(&mut *store, name).context(MISSING)?;
                function.call_async(store, arguments, &mut results).await?;
                results.iter().map(|result| Ok(wave::print_number(result)? + "\n")).collect()
            }
            (Self::Component { index, arguments, result }, Exports::Component(instance)) => {
                let mut value = result.as_ref().map(|_| component::Val::Bool(false));
                let function = instance.get_func(&mut *store, index).context(MISSING)?;
                function.call_async(store, arguments, value.as_mut_slice()).await?;
                let text = value.zip(result.as_ref()).map(|(value, kind)| wave::print(&value, kind));
                Ok(text.unwrap_or_else(|| Ok("()".into()))? + "\n")
            }
            _ => wasmtime::bail!(MISSING),
        }
    }
}

fn no_such_function<'a>(call: &Invocation, names: impl Iterator<Item = &'a str>) -> String {
    match names.collect::<Vec<_>>().as_slice() {
        [] => "it exports no function".into(),
        names => format!("it exports no such function; {}", suggest(call.name(), names)),
    }
}

fn in_module(module: &Module, call: &Invocation) -> Result<Target, String> {
    let function = module.get_export(call.name()).and_then(|export| export.func().cloned());
    let function = function.ok_or_else(|| {
        let functions = module.exports().filter(|export| export.ty().func().is_some());
        no_such_function(call, functions.map(|export| export.name()))
    })?;
    function.results().try_for_each(|result| wave::number_type(&result).map(drop))?;
    Ok(Target::Module {
        name: call.name().into(),
        arguments: wave::numbers(call, function.params())?,
        results: function.results().len(),
    })
}

/// A function that a component exports, by itself or in an interface.
struct Exported<'a> {
    interface: Option<&'a str>,
    name: String,
    signature: ComponentFunc,
}

impl Exported<'_> {
    /// Its name with its interface and any version: `docs:adder/add.add@0.1.0`.
    fn full_name(&self) -> String {
        match self
            .interface
            .map(|interface| interface.split_at(interface.find('@').unwrap_or(interface.len())))
        {
            Some((interface, version)) => format!("{interface}.{}{version}", self.name),
            None => self.name.clone(),
        }
    }

    fn is_fully_named(&self, name: &str) -> bool {
        let full = self.full_name();
        full == name || full.split('@').next() == Some(name)
    }
}

fn in_component(component: &Component, call: &Invocation) -> Result<Target, String> {
    let (engine, kind) = (component.engine(), component.component_type());
    let function = |interface, name: &str, item| match item {
        ComponentItem::ComponentFunc(signature) => Some(Exported { interface, name: name.into(), signature }),
        _ => None,
    };
    let mut functions = Vec::new();
    for (outer, export) in kind.exports(engine).filter(|(name, _)| *name != HOOKS) {
        match export.ty {
            ComponentItem::ComponentInstance(interface) => functions.extend(
                interface.exports(engine).filter_map(|(name, inner)| function(Some(outer), name, inner.ty)),
            ),
            item => functions.extend(function(None, outer, item)),
        }
    }

    let mut matching: Vec<_> =
        functions.iter().filter(|function| function.is_fully_named(call.name())).collect();
    if matching.is_empty() {
        matching.extend(functions.iter().filter(|function| function.name == call.name()));
    }
    let unknown = || no_such_function(call, functions.iter().map(|function| function.name.as_str()));
    let Exported { interface, name, signature } = match matching[..] {
        [] => return Err(unknown()),
        [only] => only,
        _ => {
            let names: Vec<_> = matching.iter().map(|function| function.full_name()).collect();
            return Err(format!("several functions have that name; write one of {}", names.join(", ")));
        }
    };
    let interface = interface.and_then(|interface| component.get_export_index(None, interface));
    Ok(Target::Component {
        index: component.get_export_index(interface.as_ref(), name).ok_or_else(unknown)?,
        arguments: wave::arguments(call, signature.params().map(|(_, kind)| kind))?,
        result: signature.results().next().map(|result| wave::type_of(&result)).transpose()?,
    })
}
