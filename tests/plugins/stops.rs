//! Shutdown and replacement.

use std::num::NonZeroUsize;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use winddown::plugin::{CallError, Ended};
use winddown::record::{Cause, Deadline, Event, Kind};
use winddown::scenario::Guest;
use winddown::{Error, Signal};

use super::{Fixture, assert_pending, settings, wasm};

const AT_DEADLINE: Cause = Cause::Deadline { deadline: Deadline::Grace };

fn statuses(instances: &[Ended]) -> Vec<u8> {
    instances.iter().map(|ended| ended.ending.status).collect()
}

fn hasty(variables: &[&str]) -> Guest {
    Guest { grace: Some("50ms".parse().unwrap()), ..settings(variables) }
}

#[tokio::test]
async fn a_shutdown_refuses_new_calls_finishes_the_rest_and_runs_the_hook() {
    let fixture = Fixture::new().await;
    let in_flight = fixture.begin("await-drain").await;
    let mut queued = pin!(fixture.obey("queued"));
    assert_pending(&mut queued).await;
    let mut shutdown = pin!(fixture.plugin.shutdown(Signal::Interrupt));
    assert_pending(&mut shutdown).await;

    assert!(matches!(fixture.count().await, Err(CallError::Closed)));
    in_flight.await.unwrap().unwrap();
    queued.await.unwrap();
    assert_eq!(statuses(&shutdown.await), [0]);
    assert_eq!(*fixture.printed.borrow(), "await-drain\nqueued\nshutdown on Signal::Interrupt\n");
    assert!(matches!(fixture.plugin.replace(wasm()).await, Err(Error::ShuttingDown)));
}

#[tokio::test]
async fn calls_and_hooks_are_killed_at_the_deadline() {
    let three = NonZeroUsize::new(3).unwrap();
    let fixture =
        Fixture::with(hasty(&["ON_SHUTDOWN=spin"]), |builder| builder.instances(three)).await.unwrap();
    let calls = [fixture.begin("spin").await, fixture.begin("sleep").await];
    fixture.count().await.unwrap();

    let instances = fixture.plugin.shutdown(Signal::Terminate).await;
    assert!(instances.len() == 3 && instances.iter().all(|ended| ended.ending.cause == AT_DEADLINE));
    for call in calls {
        assert!(
            matches!(call.await.unwrap(), Err(CallError::Killed(ended)) if ended.ending.cause == AT_DEADLINE)
        );
    }
}

#[tokio::test]
async fn a_hook_can_extend_its_drain_up_to_the_cap() {
    // The hook sleeps for 1.5 s.
    for (max_grace, cause) in [("1h", Cause::Exit { code: 0 }), ("1200ms", AT_DEADLINE)] {
        let guest = Guest {
            grace: Some("1s".parse().unwrap()),
            max_grace: Some(max_grace.parse().unwrap()),
            ..settings(&["ON_SHUTDOWN=extend-and-sleep=600"])
        };
        let fixture = Fixture::with(guest, |builder| builder).await.unwrap();
        let ending = fixture.plugin.shutdown(Signal::Terminate).await.remove(0).ending;
        assert_eq!(ending.cause, cause);
        assert!(ending.drain.unwrap().time >= Duration::from_millis(1200), "{ending:?}");
    }
}

#[tokio::test]
async fn calls_and_hooks_are_killed_when_the_drains_fuel_is_burned() {
    const FUEL: u64 = 1_000_000;
    let guest = Guest { drain_fuel: Some(FUEL), ..settings(&["ON_SHUTDOWN=spin"]) };
    let two = NonZeroUsize::new(2).unwrap();
    let fixture = Fixture::with(guest, |builder| builder.instances(two)).await.unwrap();
    let call = fixture.begin("spin").await;
    fixture.count().await.unwrap();

    let instances = fixture.plugin.shutdown(Signal::Terminate).await;
    assert_eq!(instances.len(), 2);
    for Ended { ending, .. } in instances {
        assert_eq!(ending.cause, Cause::Deadline { deadline: Deadline::Fuel });
        assert!((FUEL..FUEL + 20_000).contains(&ending.drain.unwrap().fuel.unwrap()), "{ending:?}");
    }
    assert!(matches!(call.await.unwrap(), Err(CallError::Killed(_))));
}

#[tokio::test]
async fn a_hook_that_fails_is_in_the_outcome() {
    let fixture = Fixture::with(settings(&["ON_SHUTDOWN=refuse"]), |builder| builder).await.unwrap();
    let instances = fixture.plugin.shutdown(Signal::Terminate).await;
    assert_eq!((statuses(&instances), instances[0].fault.as_deref()), (vec![1], Some("told to refuse")));
}

#[tokio::test]
async fn kill_cuts_a_shutdown_short() {
    let fixture = Fixture::new().await;
    let call = fixture.begin("sleep").await;
    assert_pending(&mut pin!(fixture.plugin.shutdown(Signal::Terminate))).await;
    assert_eq!(statuses(&fixture.plugin.shutdown(Signal::Kill).await), [137]);
    assert!(matches!(call.await.unwrap(), Err(CallError::Killed(_))));
}

#[tokio::test]
async fn dropping_a_plugin_kills_its_instances_and_lets_go_of_the_observer() {
    let Fixture { plugin, mut printed, .. } = Fixture::new().await;
    drop(plugin);
    assert!(printed.changed().await.is_err(), "a hook printed {:?}", printed.borrow());
}

#[tokio::test]
async fn a_lock_passes_on_when_its_holder_is_killed() {
    let locks = tempfile::tempdir().unwrap();
    let load = async || Fixture::with(settings(&[]), |builder| builder.lock_dir(locks.path())).await.unwrap();
    let (holder, waiter) = (load().await, load().await);
    holder.obey("hold-lock=leader").await.unwrap();
    let waiting = waiter.begin("hold-lock=leader").await;
    let spinning = holder.begin("spin").await;
    assert!(!waiting.is_finished());
    spinning.abort();
    waiting.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_shutdown_outlasts_a_caller_that_never_polls_again() {
    let fixture = Fixture::with(hasty(&[]), |builder| builder).await.unwrap();
    let mut forgotten = pin!(fixture.obey("sleep"));
    assert_pending(&mut forgotten).await;
    assert_eq!(statuses(&fixture.plugin.shutdown(Signal::Terminate).await), [137]);
}

#[tokio::test]
async fn the_new_version_is_ready_before_the_old_one_drains() {
    let fixture = Fixture::with(settings(&["ON_START=started"]), |builder| builder).await.unwrap();
    fixture.count().await.unwrap();
    let in_flight = fixture.begin("await-drain").await;
    assert_eq!(statuses(&fixture.plugin.replace(wasm()).await.unwrap()), [0]);
    in_flight.await.unwrap().unwrap();
    assert_eq!(*fixture.printed.borrow(), "started\nawait-drain\nstarted\nshutdown as replaced\n");
    assert_eq!(fixture.count().await.unwrap(), 1);
}

#[tokio::test]
async fn the_old_version_keeps_serving_if_the_new_one_fails() {
    let fixture =
        Fixture::with(settings(&["ON_START=refuse-if=/data/broken"]), |builder| builder).await.unwrap();
    fixture.count().await.unwrap();
    fixture.create("broken");
    assert!(matches!(fixture.plugin.replace("not wasm").await, Err(Error::Load(_))));
    assert!(matches!(fixture.plugin.replace("(component)").await, Err(Error::Start(_))));
    assert!(matches!(fixture.plugin.replace(wasm()).await, Err(Error::Start(_))));
    assert_eq!(fixture.count().await.unwrap(), 2);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn replacements_under_load_lose_no_call() {
    let two = NonZeroUsize::new(2).unwrap();
    let fixture = Arc::new(Fixture::with(settings(&[]), |builder| builder.instances(two)).await.unwrap());
    let callers = [(); 4].map(|()| {
        let fixture = fixture.clone();
        tokio::spawn(async move {
            loop {
                match fixture.count().await {
                    Ok(_) => tokio::task::yield_now().await,
                    Err(error) => return error,
                }
            }
        })
    });
    for _ in 0..5 {
        assert!(statuses(&fixture.plugin.replace(wasm()).await.unwrap()).iter().all(|status| *status == 0));
    }
    assert!(statuses(&fixture.plugin.shutdown(Signal::Terminate).await).iter().all(|status| *status == 0));
    for caller in callers {
        assert!(matches!(caller.await.unwrap(), CallError::Closed));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_shutdown_returns_only_once_a_slow_observer_has_heard_the_end() {
    let (hear, mut heard) = tokio::sync::watch::channel("nothing");
    let observer = move |event: &Event| {
        if matches!(event.kind, Kind::Ended(_)) {
            hear.send_replace("a part");
            tokio::task::block_in_place(|| std::thread::sleep(Duration::from_millis(100)));
            hear.send_replace("all");
        }
    };
    let fixture = Fixture::with(settings(&[]), |builder| builder.observe(observer)).await.unwrap();
    let plugin = fixture.plugin.clone();
    tokio::spawn(async move { plugin.shutdown(Signal::Terminate).await });
    heard.changed().await.unwrap();
    fixture.plugin.shutdown(Signal::Terminate).await;
    assert_eq!(*heard.borrow(), "all");
}

#[tokio::test]
async fn no_new_version_starts_after_a_shutdown() {
    let fixture = Fixture::with(settings(&["ON_START=starting"]), |builder| builder).await.unwrap();
    fixture.plugin.shutdown(Signal::Terminate).await;
    assert!(matches!(fixture.plugin.replace(wasm()).await, Err(Error::ShuttingDown)));
    assert_eq!(fixture.times_printed("starting"), 1);
}
