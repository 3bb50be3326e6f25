//! Plugins through the library.

mod calls;
#[path = "../examples/embed/main.rs"]
mod embed;
mod hosts;
mod invoke;
mod stops;
#[cfg(target_os = "linux")]
mod unruly;

use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::JoinHandle;
use winddown::plugin::{Builder, CallError, Plugin};
use winddown::record::Kind;
use winddown::scenario::{Grace, Guest};
use winddown::{Error, Loader};

use crate::support::{cache, guest};

winddown::wasmtime::component::bindgen!({
    path: "guests/plugins/tools.wit",
    exports: { default: async },
    wasmtime_crate: winddown::wasmtime,
});

fn wasm() -> Vec<u8> {
    std::fs::read(guest("plugin")).unwrap()
}

/// Settings with these variables, under which a slow machine meets no deadline.
fn settings(variables: &[&str]) -> Guest {
    let env = variables.iter().map(|variable| variable.parse().unwrap()).collect();
    Guest { env, grace: Some(Grace(None)), ..Guest::new("tools") }
}

/// The `plugin` fixture, with all that it has printed and a folder at `/data`.
struct Fixture {
    plugin: Arc<Plugin<(), Tools>>,
    printed: watch::Receiver<String>,
    data: tempfile::TempDir,
}

impl Fixture {
    async fn new() -> Self {
        Self::with(settings(&[]), |builder| builder).await.unwrap()
    }

    async fn with(mut guest: Guest, adjust: impl FnOnce(Builder<()>) -> Builder<()>) -> Result<Self, Error> {
        let data = tempfile::tempdir().unwrap();
        guest.dir.push(format!("{}::/data", data.path().display()).parse().unwrap());
        let (print, printed) = watch::channel(String::new());
        let builder =
            Builder::new(guest, || ()).loader(Loader::default().cache(cache())).observe(move |event| {
                if let Kind::Output { bytes, .. } = &event.kind {
                    print.send_modify(|text| text.push_str(&String::from_utf8_lossy(bytes)));
                }
            });
        let plugin = adjust(builder).component(wasm(), |store, instance| Tools::new(store, instance)).await?;
        Ok(Self { plugin: Arc::new(plugin), printed, data })
    }

    async fn count(&self) -> Result<u32, CallError> {
        self.plugin.call(async |store, tools| tools.call_count(store).await).await
    }

    async fn obey(&self, order: &str) -> Result<(), CallError> {
        self.plugin.call(async |store, tools| tools.call_obey(store, order).await).await
    }

    /// Returns once the plugin is carrying out the order.
    async fn begin(&self, order: &'static str) -> JoinHandle<Result<(), CallError>> {
        let (plugin, before) = (self.plugin.clone(), self.times_printed(order));
        let call = async move { plugin.call(async |store, tools| tools.call_obey(store, order).await).await };
        let call = tokio::spawn(call);
        self.await_printed(order, before + 1).await;
        call
    }

    fn times_printed(&self, text: &str) -> usize {
        self.printed.borrow().matches(text).count()
    }

    async fn await_printed(&self, text: &str, times: usize) {
        self.printed.clone().wait_for(|printed| printed.matches(text).count() >= times).await.unwrap();
    }

    fn create(&self, file: &str) {
        std::fs::write(self.data.path().join(file), "").unwrap();
    }
}

/// Polls a future once, which is enough to queue a call or to begin a shutdown.
async fn assert_pending(future: &mut (impl Future + Unpin)) {
    let poll =
        std::future::poll_fn(|context| std::pin::Pin::new(&mut *future).poll(context).is_pending().into());
    assert!(poll.await);
}

#[test]
fn the_example_runs_and_is_short() {
    embed::main().unwrap();
    assert!(include_str!("../examples/embed/main.rs").lines().count() <= 40);
}
