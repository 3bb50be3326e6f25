//! An embedder's own host functions, real and simulated.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use winddown::plugin::{Builder, CallError, Host};
use winddown::record::Kind;
use winddown::scenario::{Guest, Scenario};
use winddown::sim::{Plan, Simulator};
use winddown::wasmtime::{Caller, Linker, Result, component};
use winddown::{Error, Loader, fuzz, real};

use crate::support::{cache, guest};

#[derive(Debug, thiserror::Error)]
#[error("out of stock")]
struct OutOfStock;

struct Rate(u32);

impl Host for Rate {
    fn link<D: Send + 'static>(
        linker: &mut component::Linker<D>,
        state: fn(&mut D) -> &mut Self,
    ) -> Result<()> {
        linker.root().func_wrap("rate", move |mut store, ()| Ok((state(store.data_mut()).0,)))
    }

    fn link_module<D: Send + 'static>(linker: &mut Linker<D>, state: fn(&mut D) -> &mut Self) -> Result<()> {
        linker.func_wrap("host", "rate", move |mut caller: Caller<'_, D>| state(caller.data_mut()).0)?;
        linker.func_wrap("host", "fail", || -> Result<()> { Err(OutOfStock.into()) })?;
        linker.func_wrap_async("host", "hang", |_, ()| Box::new(std::future::pending::<()>()))?;
        Ok(())
    }
}

const MODULE: &str = r#"(module
    (import "host" "rate" (func $rate (result i32)))
    (import "host" "fail" (func $fail))
    (import "host" "hang" (func $hang))
    (global $fee (mut i32) (i32.const 0))
    (func (export "_initialize") (global.set $fee (i32.const 100)))
    (func (export "price") (param i32) (result i32)
      (if (i32.eq (local.get 0) (i32.const -1)) (then (call $fail)))
      (if (i32.eq (local.get 0) (i32.const -2)) (then (call $hang)))
      (i32.add (global.get $fee) (i32.mul (local.get 0) (call $rate)))))"#;

#[tokio::test]
async fn a_core_module_has_typed_exports_and_host_functions() {
    let builder = Builder::new(Guest::new("pricer"), || Rate(7));
    let plugin = builder
        .module(MODULE, |store, instance| instance.get_typed_func::<i32, i32>(store, "price"))
        .await
        .unwrap();
    let price = async |items, time| {
        plugin.call_within(time, async |store, price| price.call_async(store, items).await).await
    };
    assert_eq!(price(6, Duration::MAX).await.unwrap(), 142);

    plugin.call(async |store, _| Ok(std::mem::replace(&mut store.state().0, 1))).await.unwrap();
    assert_eq!(price(6, Duration::MAX).await.unwrap(), 106);

    let failed = price(-1, Duration::MAX).await;
    assert!(
        matches!(&failed, Err(CallError::Trapped { error, .. }) if error.is::<OutOfStock>()),
        "{failed:?}"
    );
    assert_eq!(price(6, Duration::MAX).await.unwrap(), 142);
    assert!(matches!(price(-2, Duration::from_millis(20)).await, Err(CallError::TimedOut)));
    assert_eq!(price(6, Duration::MAX).await.unwrap(), 142);
}

fn scenario() -> Scenario {
    Guest { invoke: vec!["price(6)".parse().unwrap()], ..Guest::new("examples/embed/pricer.wat") }.into()
}

#[test]
fn host_functions_are_simulated_and_fuzzed() {
    let loader = Loader::default().host(|| Rate(7));
    let simulator = Simulator::new(&scenario(), &loader).unwrap();
    let mut events = Vec::new();
    simulator.execute(&Plan::default(), |batch| events.extend_from_slice(batch)).unwrap();
    assert!(events.iter().any(|event| matches!(&event.kind, Kind::Output { bytes, .. } if bytes == "42\n")));
    simulator.check_rerun(&Plan::default()).unwrap();

    let report = fuzz::run(&scenario(), &loader, &fuzz::Options::executions(300)).unwrap();
    assert!(report.passed(), "{report}");
}

#[test]
fn a_rerun_shows_host_functions_that_are_not_deterministic() {
    let shared = Arc::new(AtomicU32::new(1));
    let loader = Loader::default().host(move || Rate(shared.fetch_add(1, Ordering::Relaxed)));
    let error = Simulator::new(&scenario(), &loader).unwrap().check_rerun(&Plan::default()).unwrap_err();
    assert!(error.to_string().contains(r#""12\n""#), "{error}");
    let campaign = fuzz::run(&scenario(), &loader, &fuzz::Options::executions(300));
    assert!(matches!(campaign, Err(Error::NotDeterministic(_))));
}

#[test]
fn a_module_that_is_a_command_has_host_functions_too() {
    let module = crate::support::file(
        r#"(module (import "host" "rate" (func $rate (result i32)))
            (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
            (func (export "_start") (call $exit (call $rate))))"#,
    );
    let simulator = Simulator::new(&Guest::new(&module).into(), &Loader::default().host(|| Rate(7))).unwrap();
    assert_eq!(simulator.execute(&Plan::default(), |_| {}).unwrap().outcome.status, 7);
}

/// A state that panics the `nth` time that it is made.
fn panics_once(nth: u32) -> impl Fn() -> Rate + Send + Sync {
    let made = AtomicU32::new(0);
    move || if made.fetch_add(1, Ordering::Relaxed) + 1 == nth { panic!("on purpose") } else { Rate(7) }
}

#[tokio::test]
async fn a_pool_outlives_panics_in_its_state_and_its_observer() {
    let plugin = Builder::new(Guest::new("pricer"), panics_once(2))
        .observe(|event| assert!(!matches!(event.kind, Kind::Ended(_)), "on purpose"))
        .module(MODULE, |store, instance| instance.get_typed_func::<i32, i32>(store, "price"))
        .await
        .unwrap();
    let price = async |items| plugin.call(async |store, price| price.call_async(store, items).await).await;
    assert!(matches!(price(-1).await, Err(CallError::Trapped { .. })));
    while let Err(error) = price(6).await {
        assert!(matches!(error, CallError::Unavailable(_)), "{error}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[test]
fn a_panic_ends_a_real_run_and_a_campaign() {
    let args = ["listen=TERM", "next", "next", "next"].map(Into::into).into();
    let scenario = Scenario::from(Guest { args, ..Guest::new(guest("probe")) });
    let loader = |nth| Loader::default().cache(cache()).host(panics_once(nth));
    let error = real::Run::new(&scenario, &loader(1)).unwrap().start().unwrap().wait(|_| {}).unwrap_err();
    assert!(error.to_string().contains("panicked"), "{error}");

    let options = fuzz::Options { jobs: 2.try_into().unwrap(), ..fuzz::Options::executions(1000) };
    assert!(catch_unwind(AssertUnwindSafe(|| fuzz::run(&scenario, &loader(10), &options))).is_err());
}

#[tokio::test]
async fn a_call_with_no_time_left_never_begins() {
    let plugin = Builder::new(Guest::new("pricer"), || Rate(7)).module(MODULE, |_, _| Ok(())).await.unwrap();
    let hog = plugin.call(async |_, ()| {
        tokio::task::yield_now().await;
        std::thread::sleep(Duration::from_millis(50));
        Ok(())
    });
    let late = |time| plugin.call_within(time, async |_, ()| -> Result<()> { panic!("it began") });
    let results = tokio::join!(biased; hog, late(Duration::from_millis(5)), late(Duration::ZERO));
    assert!(matches!(results, (Ok(()), Err(CallError::TimedOut), Err(CallError::TimedOut))), "{results:?}");
}
