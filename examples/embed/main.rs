//! Loads a plugin, calls it, replaces it and shuts it down: `cargo run --example embed`.
#![allow(missing_docs, reason = "`bindgen!` writes none")]

use winddown::wasmtime::{self, component::HasSelf, component::Linker};
use winddown::{Signal, plugin::Builder, plugin::Host, scenario::Guest};

wasmtime::component::bindgen!({
    inline: "package shop:prices;
             world pricer { import rate: func() -> u32; export price: func(items: u32) -> u32; }",
    exports: { default: async },
    wasmtime_crate: winddown::wasmtime,
});

struct Rate(u32);

impl PricerImports for Rate {
    fn rate(&mut self) -> u32 {
        self.0
    }
}

impl Host for Rate {
    fn link<D: Send>(linker: &mut Linker<D>, state: fn(&mut D) -> &mut Self) -> wasmtime::Result<()> {
        Pricer::add_to_linker::<D, HasSelf<Self>>(linker, state)
    }
}

#[tokio::main]
pub(crate) async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let wasm = include_str!("pricer.wat");
    let builder = Builder::new(Guest::new("pricer"), || Rate(7));
    let plugin = builder.component(wasm, |store, instance| Pricer::new(store, instance)).await?;
    assert_eq!(plugin.call(async |store, pricer| pricer.call_price(store, 6).await).await?, 42);

    plugin.replace(wasm).await?; // No call is lost, and after an error the old version keeps serving.
    for ended in plugin.shutdown(Signal::Terminate).await {
        println!("an instance {ended}");
    }
    Ok(())
}
