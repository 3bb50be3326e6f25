//! Instances that take all they can, or leave something behind.

use std::fs;
use std::num::NonZeroUsize;
use std::pin::pin;
use std::time::Duration;

use rustix::fs::{CWD, Mode, mkfifoat};
use tokio::time::timeout;
use wasmtime_wasi::p2::bindings::Command;
use winddown::plugin::{Builder, CallError};
use winddown::record::{Cause, Kind, Limit};
use winddown::scenario::{Guest, Size, Span};
use winddown::{Loader, Signal};

use super::{Fixture, settings};
use crate::support::{cache, guest};

/// Long enough for whatever is not being held up.
const A_WHILE: Duration = Duration::from_millis(300);

#[tokio::test]
async fn an_instance_that_meets_a_limit_is_replaced() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = silent.local_addr().unwrap().to_string();
    let data = tempfile::tempdir().unwrap();
    for (step, limit) in [
        (format!("hoard={host}").as_str(), Some(Limit::Buffers(64 << 20))),
        ("hoard=tasks", Some(Limit::MaxHandles(5000))),
        ("hoard=fields", Some(Limit::Buffers(64 << 20))),
        ("hoard=streams", Some(Limit::Buffers(64 << 20))),
        ("allocate=100", Some(Limit::MaxMemory(16 << 20))),
        ("random=1000000000000", None),
        ("recurse", None),
    ] {
        let dir = vec![format!("{}::/data", data.path().display()).parse().unwrap()];
        let settings = Guest {
            args: vec![step.into()],
            dir,
            max_handles: 5000,
            max_memory: Size(16 << 20),
            ..settings(&[])
        };
        let builder = Builder::new(settings, || ()).loader(Loader::default().cache(cache()));
        let builder = builder.allow_http([host.parse().unwrap()]);
        let wasm = fs::read(guest("unruly")).unwrap();
        let plugin = builder.component(wasm, |store, instance| Command::new(store, instance)).await.unwrap();
        for life in [1, 2] {
            let result =
                plugin.call(async |store, command| command.wasi_cli_run().call_run(store).await).await;
            let Err(CallError::Trapped { ended, .. }) = result else { panic!("{step}: {result:?}") };
            assert!(
                matches!(&ended.ending.cause, Cause::Trap(trap) if trap.limit == limit),
                "{step}: {ended:?}"
            );
            assert_eq!(ended.ending.life, life);
        }
    }
}

/// Kills an instance while it opens a FIFO, which takes until the FIFO has a reader.
async fn kill_in_a_file_operation(fixture: &Fixture) {
    mkfifoat(CWD, fixture.data.path().join("fifo"), Mode::RWXU).unwrap();
    let call = fixture.begin("write=/data/fifo").await;
    tokio::time::sleep(A_WHILE).await;
    call.abort();
    assert!(call.await.unwrap_err().is_cancelled());
}

fn finish_the_operation(fixture: &Fixture) {
    fs::read(fixture.data.path().join("fifo")).unwrap();
}

#[tokio::test]
async fn a_killed_instance_is_replaced_only_once_its_file_operations_are_over() {
    let fixture = Fixture::new().await;
    kill_in_a_file_operation(&fixture).await;
    let mut next = pin!(fixture.count());
    let early = timeout(A_WHILE, &mut next).await;
    finish_the_operation(&fixture);
    assert!(early.is_err());
    assert_eq!(next.await.unwrap(), 1);
}

#[tokio::test]
async fn its_locks_pass_on_only_then() {
    let (locks, two) = (tempfile::tempdir().unwrap(), NonZeroUsize::new(2).unwrap());
    let fixture =
        Fixture::with(settings(&[]), |builder| builder.instances(two).lock_dir(locks.path())).await.unwrap();
    fixture.obey("hold-lock=leader").await.unwrap();
    kill_in_a_file_operation(&fixture).await;
    let mut next = fixture.begin("hold-lock=leader").await;
    let early = timeout(A_WHILE, &mut next).await;
    finish_the_operation(&fixture);
    assert!(early.is_err());
    next.await.unwrap().unwrap();
}

#[tokio::test]
async fn an_operation_that_never_ends_is_reported_and_does_not_hold_up_a_shutdown() {
    let (stall, mut stalled) = tokio::sync::watch::channel(false);
    let data = tempfile::tempdir().unwrap();
    let fifo = data.path().join("fifo");
    mkfifoat(CWD, &fifo, Mode::RWXU).unwrap();
    let dir = vec![format!("{}::/data", data.path().display()).parse().unwrap()];
    let plugin = Builder::new(Guest { dir, ..settings(&[]) }, || ())
        .loader(Loader::default().cache(cache()))
        .observe(move |event| stall.send_modify(|stalled| *stalled |= event.kind == Kind::ReapingStalled))
        .component(super::wasm(), |store, instance| super::Tools::new(store, instance))
        .await
        .unwrap();

    let second = Duration::from_secs(1);
    let call =
        plugin.call_within(second, async |store, tools| tools.call_obey(store, "write=/data/fifo").await);
    assert!(matches!(call.await, Err(CallError::TimedOut)));
    plugin.shutdown(Signal::Terminate).await;
    let was_told = *stalled.borrow_and_update();
    fs::read(fifo).unwrap();
    assert!(was_told);
}

#[tokio::test]
async fn a_shutdown_waits_for_an_earlier_instances_operation_and_is_not_failed_by_it() {
    let fixture = Fixture::new().await;
    kill_in_a_file_operation(&fixture).await;
    let mut shutdown = pin!(fixture.plugin.shutdown(Signal::Terminate));
    let early = timeout(A_WHILE, &mut shutdown).await;
    finish_the_operation(&fixture);
    assert!(early.is_err());
    assert!(shutdown.await.is_empty());
}

#[tokio::test]
async fn a_start_that_stalls_keeps_its_place() {
    let start_timeout = Some(Span(Duration::from_secs(2)));
    let settings = Guest { start_timeout, ..settings(&["ON_START=write=/data/fifo"]) };
    let fixture = Fixture::with(settings, |builder| builder).await.unwrap();
    let fifo = fixture.data.path().join("fifo");
    fs::remove_file(&fifo).unwrap();
    mkfifoat(CWD, &fifo, Mode::RWXU).unwrap();
    fixture.obey("trap").await.unwrap_err();

    // Past the start's timeout, the wait for its reaping, and the pause before another start.
    let _ = timeout(Duration::from_secs(5), fixture.count()).await;
    let starts = fixture.times_printed("write=/data/fifo");
    let _reader = fs::File::options().read(true).write(true).open(fifo).unwrap();
    fixture.plugin.shutdown(Signal::Terminate).await;
    assert_eq!(starts, 2);
}
