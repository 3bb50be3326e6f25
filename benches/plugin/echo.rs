//! An echo with a deadline: here, on bare Wasmtime and in Extism.

use std::hint::black_box;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;
use wasmtime::component::{Component, Linker};
use wasmtime::{Config, Engine, Result, Store};
use winddown::plugin::Builder;
use winddown::scenario::Guest;

use crate::peers::extism::Extism;
use crate::support::{Samples, at_least, at_most, guest, inform, loader};

wasmtime::component::bindgen!({ path: "guests/plugins/tools.wit", exports: { default: async } });

/// Many short batches, so that most are not interrupted even on a busy machine.
const ROUNDS: usize = 301;

/// A name, and what takes the size of an input and a number of calls and returns the time of them all.
type Contender<'a> = (&'a str, Box<dyn FnMut(usize, u32) -> Duration + 'a>);

pub fn measure() {
    let runtime = &tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let wasm = std::fs::read(guest("plugin")).unwrap();
    let (mut store, bare) = runtime.block_on(instantiate_bare(&wasm)).unwrap();
    let builder = Builder::new(Guest::new("echo"), || ()).loader(loader());
    let plugin =
        runtime.block_on(builder.component(wasm, |store, instance| Tools::new(store, instance))).unwrap();

    let ours = timer(runtime, async |input| {
        plugin.call(async |store, tools| tools.call_echo(store, input).await).await.unwrap()
    });
    let bare = timer(runtime, async |input| bare.call_echo(&mut store, input).await.unwrap());
    let mut contenders: Vec<Contender> =
        vec![("winddown", Box::new(ours)), ("bare Wasmtime", Box::new(bare))];
    if let Some(mut extism) = Extism::start() {
        contenders.push(("Extism", Box::new(move |bytes, calls| extism.time(bytes, calls))));
    }
    for (what, bytes, calls) in [("11 bytes", 11, 100), ("1 MiB", 1 << 20, 1)] {
        let samples = Samples::interleaved(ROUNDS, &mut contenders, |(_, time)| time(bytes, calls) / calls);
        for ((name, _), samples) in contenders.iter().zip(&samples) {
            inform(&format!("{what}, {name}"), samples.summary());
        }
        at_most(&format!("{what}, time over bare Wasmtime's"), samples[0].ratio_to(&samples[1]), 2.0);
        if let Some(extism) = samples.get(2) {
            at_least(&format!("{what}, speed over Extism's"), extism.ratio_to(&samples[0]), 8.0);
        }
    }
}

fn timer(
    runtime: &Runtime,
    mut echo: impl AsyncFnMut(&[u8]) -> Vec<u8>,
) -> impl FnMut(usize, u32) -> Duration {
    move |bytes, calls| {
        let input = vec![7; bytes];
        runtime.block_on(async {
            assert!(echo(&input).await == input);
            let began = Instant::now();
            for _ in 0..calls {
                black_box(echo(&input).await);
            }
            began.elapsed()
        })
    }
}

/// Epochs are on, as any deadline needs. An echo calls none of the imports.
async fn instantiate_bare(wasm: &[u8]) -> Result<(Store<()>, Tools)> {
    let engine = Engine::new(Config::new().concurrency_support(false).epoch_interruption(true))?;
    let (component, mut linker) = (Component::new(&engine, wasm)?, Linker::new(&engine));
    linker.define_unknown_imports_as_traps(&component)?;
    let mut store = Store::new(&engine, ());
    store.set_epoch_deadline(1);
    let tools = Tools::instantiate_async(&mut store, &component, &linker).await?;
    Ok((store, tools))
}
