//! The settings of a plugin, and loading it.

use std::marker::PhantomData;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;

use wasmtime::{Result, bail, component};

use super::site::{Options, Site};
use super::version::Bind;
use super::{Budget, Host, Plugin, Store};
use crate::guest::Exports;
use crate::record::Event;
use crate::scenario::{Guest, HttpHost};
use crate::{Error, Loader};

/// Sets up a [`Plugin`] whose host functions have the state `H`.
#[must_use]
pub struct Builder<H> {
    guest: Guest,
    pub(super) options: Options,
    host: PhantomData<fn() -> H>,
}

impl<H: Host> Builder<H> {
    /// `guest` has the plugin's grants, limits and grace, and its `path` names it in messages.
    /// `new_state` is called for each instance. Without host functions, pass `|| ()`.
    pub fn new(guest: Guest, new_state: impl Fn() -> H + Send + Sync + 'static) -> Self {
        let options = Options {
            loader: Loader::default().host(new_state),
            instances: NonZeroUsize::MIN,
            queue: 1024,
            budget: Budget::default(),
            max_calls: None,
            allow_http: Arc::default(),
            observer: None,
            inherits_output: false,
            lock_dir: None,
            serves_http: false,
        };
        Self { guest, options, host: PhantomData }
    }

    /// Compiles with `loader` and its cache. By default no file is written.
    pub fn loader(mut self, loader: Loader) -> Self {
        self.options.loader = loader.with_embedding(self.options.loader.embedding);
        self
    }

    /// The most instances, and so calls, at once. One is started at first and the rest on demand. By default, 1.
    pub fn instances(mut self, most: NonZeroUsize) -> Self {
        self.options.instances = most;
        self
    }

    /// How many more calls may wait for their turn. By default, 1024.
    pub fn queue(mut self, most: usize) -> Self {
        self.options.queue = most;
        self
    }

    /// What [`Plugin::call`] gives each call. Fuel is counted only if this has some, or `drain_fuel` is set.
    pub fn budget(mut self, budget: Budget) -> Self {
        self.options.budget = budget;
        self
    }

    /// Retires an instance after this many calls. By default it is kept.
    pub fn max_calls(mut self, most: NonZeroU64) -> Self {
        self.options.max_calls = Some(most);
        self
    }

    /// Allows plain `wasi:http` requests to these hosts. By default, to none.
    pub fn allow_http(mut self, hosts: impl IntoIterator<Item = HttpHost>) -> Self {
        self.options.allow_http = hosts.into_iter().collect();
        self
    }

    /// The folder in which instances and processes queue for locks. By default, one for each user.
    pub fn lock_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.options.lock_dir = Some(folder.into());
        self
    }

    /// Passes every instance's events to `observer`, its [output](crate::record::Kind::Output) among them.
    /// It is called on the executor, so it must not block. By default they are discarded.
    pub fn observe(mut self, observer: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.options.observer = Some(Box::new(observer));
        self
    }

    /// Sends the plugin's output to this process's own streams, and not to the observer.
    pub fn inherit_output(mut self) -> Self {
        self.options.inherits_output = true;
        self
    }

    /// Compiles a component, in binary or text, and starts its first instance.
    ///
    /// `bind` finds the exports of each instance, as the `new` of a `bindgen!` world does.
    pub async fn component<E: Send + 'static>(
        self,
        wasm: impl Into<Vec<u8>>,
        bind: impl Fn(&mut Store<H>, &component::Instance) -> Result<E> + Send + Sync + 'static,
    ) -> Result<Plugin<H, E>, Error> {
        self.load(Some(wasm.into()), of_component(bind)).await
    }

    /// Compiles a core module, in binary or text, and starts its first instance.
    ///
    /// `bind` finds the exports of each instance, as with [`wasmtime::Instance::get_typed_func`].
    pub async fn module<E: Send + 'static>(
        self,
        wasm: impl Into<Vec<u8>>,
        bind: impl Fn(&mut Store<H>, &wasmtime::Instance) -> Result<E> + Send + Sync + 'static,
    ) -> Result<Plugin<H, E>, Error> {
        let bind: Arc<Bind<H, E>> = Arc::new(move |store, exports| match exports {
            Exports::Module(instance) => bind(store, instance),
            Exports::Component(_) => bail!("it is a component, and was loaded as a core module"),
        });
        self.load(Some(wasm.into()), bind).await
    }

    /// Without `wasm`, reads the guest's file.
    pub(super) async fn load<E: Send + 'static>(
        self,
        wasm: Option<Vec<u8>>,
        bind: Arc<Bind<H, E>>,
    ) -> Result<Plugin<H, E>, Error> {
        Plugin::load(Site::new(self.guest, self.options).await?, wasm, bind).await
    }
}

pub(super) fn of_component<H, E>(
    bind: impl Fn(&mut Store<H>, &component::Instance) -> Result<E> + Send + Sync + 'static,
) -> Arc<Bind<H, E>> {
    Arc::new(move |store, exports| match exports {
        Exports::Component(instance) => bind(store, instance),
        Exports::Module(_) => bail!("it is a core module, and was loaded as a component"),
    })
}
