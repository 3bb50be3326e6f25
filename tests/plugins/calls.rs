//! Budgets, cancellation, the queue, and instances that fail.

use std::num::{NonZeroU64, NonZeroUsize};
use std::pin::pin;
use std::time::Duration;

use winddown::Error;
use winddown::plugin::{Budget, CallError};
use winddown::record::Cause;
use winddown::scenario::Guest;

use super::{Fixture, assert_pending, settings};

#[tokio::test]
async fn an_instance_keeps_its_state_and_prints_to_the_observer() {
    let fixture = Fixture::new().await;
    assert_eq!((fixture.count().await.unwrap(), fixture.count().await.unwrap()), (1, 2));
    fixture.obey("hello").await.unwrap();
    assert_eq!(*fixture.printed.borrow(), "hello\n");
}

#[tokio::test]
async fn a_call_is_killed_at_its_deadline_in_a_loop_or_a_host_call() {
    let fixture = Fixture::new().await;
    for order in ["spin", "sleep"] {
        assert_eq!(fixture.count().await.unwrap(), 1);
        let time = Duration::from_millis(30);
        let call = fixture.plugin.call_within(time, async |store, tools| tools.call_obey(store, order).await);
        assert!(matches!(call.await, Err(CallError::TimedOut)));
    }
    assert_eq!(fixture.count().await.unwrap(), 1);
}

#[tokio::test]
async fn each_call_has_fuel_of_its_own() {
    let budget = Budget { time: None, fuel: Some(100_000) };
    let fixture = Fixture::with(settings(&[]), |builder| builder.budget(budget)).await.unwrap();
    for _ in 0..300 {
        fixture.obey("a short call").await.unwrap();
    }
    assert!(matches!(fixture.obey("spin").await, Err(CallError::OutOfFuel)));
    assert_eq!(fixture.count().await.unwrap(), 1);

    let unmetered = Fixture::new().await;
    let call = unmetered.plugin.call_within(budget, async |store, tools| tools.call_count(store).await);
    assert!(matches!(call.await, Err(CallError::Unmetered)));
}

#[tokio::test]
async fn an_instance_that_traps_is_replaced_before_the_next_call_and_without_backoff() {
    let guest = Guest { restart_delay: Some("1h".parse().unwrap()), ..settings(&["ON_START=started"]) };
    let fixture = Fixture::with(guest, |builder| builder).await.unwrap();
    for life in 1..=10 {
        let Err(CallError::Trapped { ended, .. }) = fixture.obey("trap").await else { panic!("no trap") };
        assert!(matches!(ended.ending.cause, Cause::Trap(_)) && ended.ending.life == life, "{ended:?}");
        assert!(!ended.ending.snapshot.backtrace.is_empty());
        fixture.await_printed("started", life as usize + 1).await;
    }
}

#[tokio::test]
async fn a_failed_start_backs_off() {
    for (delay, recovers) in [("1h", false), ("1ms", true)] {
        let order = "refuse-if=/data/broken";
        let variable = format!("ON_START={order}");
        let guest = Guest { restart_delay: Some(delay.parse().unwrap()), ..settings(&[&variable]) };
        let fixture = Fixture::with(guest, |builder| builder).await.unwrap();
        fixture.create("broken");
        fixture.obey("trap").await.unwrap_err();
        let Err(CallError::Unavailable(ended)) = fixture.count().await else { panic!("it started") };
        assert_eq!(ended.fault.as_deref(), Some("/data/broken exists"));

        std::fs::remove_file(fixture.data.path().join("broken")).unwrap();
        if recovers {
            while fixture.count().await.is_err() {
                tokio::task::yield_now().await;
            }
        } else {
            assert!(matches!(fixture.count().await, Err(CallError::Unavailable(_))));
            assert_eq!(fixture.times_printed(order), 2);
        }
    }
}

#[tokio::test]
async fn a_plugin_that_cannot_start_is_not_loaded() {
    for (order, words) in [("refuse", "told to refuse"), ("trap", "trapped"), ("spin", "not ready in time")] {
        let start_timeout = (order == "spin").then(|| "50ms".parse().unwrap());
        let guest = Guest { start_timeout, ..settings(&[&format!("ON_START={order}")]) };
        let Err(error @ Error::Start(_)) = Fixture::with(guest, |builder| builder).await else {
            panic!("loaded")
        };
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[tokio::test]
async fn cancelling_kills_a_call_in_progress_and_spares_the_instance_otherwise() {
    let fixture = Fixture::new().await;
    for order in ["spin", "sleep"] {
        fixture.begin(order).await.abort();
        assert_eq!(fixture.count().await.unwrap(), 1);
    }

    let busy = fixture.begin("await-file=/data/go").await;
    let mut queued = Box::pin(fixture.count());
    assert_pending(&mut queued).await;
    fixture.create("go");
    busy.await.unwrap().unwrap();
    // It has been handed the instance, and has not yet noticed.
    drop(queued);
    assert_eq!(fixture.count().await.unwrap(), 2);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_deadline_that_races_its_call_never_harms_the_next() {
    let fixture = Fixture::new().await;
    for round in 0..300 {
        let time = Duration::from_micros(round);
        let raced =
            fixture.plugin.call_within(time, async |store, tools| tools.call_count(store).await).await;
        assert!(matches!(raced, Ok(_) | Err(CallError::TimedOut)), "{raced:?}");
        fixture.obey("await-file=/data").await.unwrap();
    }
}

#[tokio::test]
async fn the_queue_is_bounded_and_waiting_counts_toward_the_deadline() {
    let two = NonZeroUsize::new(2).unwrap();
    let fixture = Fixture::with(settings(&[]), |builder| builder.instances(two).queue(1)).await.unwrap();
    let busy = [fixture.begin("await-file=/data/go").await, fixture.begin("await-file=/data/go").await];

    let hasty = fixture.plugin.call_within(Duration::from_millis(5), async |_, _| Ok(()));
    assert!(matches!(hasty.await, Err(CallError::TimedOut)));
    let mut queued = pin!(fixture.count());
    assert_pending(&mut queued).await;
    assert!(matches!(fixture.count().await, Err(CallError::Busy)));

    fixture.create("go");
    assert_eq!(queued.await.unwrap(), 1);
    for call in busy {
        call.await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn an_instance_is_retired_after_its_last_call_or_a_fault() {
    let two = NonZeroU64::new(2).unwrap();
    let fixture = Fixture::with(settings(&[]), |builder| builder.max_calls(two)).await.unwrap();
    for expected in [1, 2, 1, 2] {
        assert_eq!(fixture.count().await.unwrap(), expected);
    }
    fixture.obey("stopping=worn out").await.unwrap();
    assert_eq!(fixture.count().await.unwrap(), 1);
    assert_eq!(fixture.times_printed("shutdown as retired"), 3);
}
