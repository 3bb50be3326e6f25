//! Contending guests under kills, freezes and lease expiries.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::num::NonZeroUsize;
use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use winddown::Loader;
use winddown::record::{Event, Kind, Release};
use winddown::scenario::Scenario;
use winddown::sim::{Plan, Simulator};

use crate::support::{cache, written};

/// The first lease outlasts its work, the second needs its renewal, and the third always runs out.
const SCENARIO: &str = "
    send = ['TERM@100ms']
    guest = [
        { name = 'a', path = LOCKER, args = ['work=1', 'lease=5', 'contend=L'] },
        { name = 'b', path = LOCKER, args = ['work=2', 'lease=3', 'contend=L'] },
        { name = 'c', path = LOCKER, args = ['work=3', 'lease=2', 'contend=L'] },
        { name = 'd', path = LOCKER, args = ['work=1', 'contend=L'] },
        { name = 'e', path = LOCKER, args = ['work=1', 'lease=4', 'lock=L', 'contend=M'] },
        { name = 'f', path = LOCKER, args = ['work=2', 'contend=M'] },
    ]";
const GUESTS: usize = 6;

/// Judges by what the guests printed: stretches in which each certainly held a lock, which must follow
/// each other in the order of their tokens. Returns how many holders there were.
pub fn assert_exclusive(output: &str) -> usize {
    let mut stretches = BTreeMap::new();
    for line in output.lines().filter(|line| !line.starts_with("Ok(")) {
        let (name, numbers) = line.split_once(' ').unwrap();
        let numbers: Vec<u64> = numbers.split(' ').map(|number| number.parse().unwrap()).collect();
        let [token, from, until] = numbers[..] else { panic!("{line}") };
        let (known_from, _) = stretches.insert((name, token), (from, until)).unwrap_or((from, until));
        assert_eq!(known_from, from, "two guests had token {token}");
    }
    for (earlier, later) in stretches.iter().zip(stretches.iter().skip(1)) {
        let (((name, _), (_, until)), ((next_name, _), (from, _))) = (earlier, later);
        assert!(name != next_name || until <= from, "{earlier:?} was not over before {later:?}");
    }
    stretches.len()
}

#[derive(Default)]
struct Model {
    holder: Option<u64>,
    latest_token: u64,
    queue: VecDeque<Arc<str>>,
}

/// Judges by the events: one holder at a time, growing tokens, and first come, first served.
fn assert_fair(events: &[Event]) {
    let mut locks = BTreeMap::<_, Model>::new();
    for event in events {
        let Some(guest) = &event.guest else { continue };
        match &event.kind {
            Kind::LockWaiting { name, .. } => locks.entry(name).or_default().queue.push_back(guest.clone()),
            Kind::LockGranted { name, token } => {
                let lock = locks.entry(name).or_default();
                assert!(lock.holder.replace(*token).is_none(), "a second holder: {event:?}");
                assert!(
                    std::mem::replace(&mut lock.latest_token, *token) < *token,
                    "an old token: {event:?}"
                );
                assert!(lock.queue.pop_front().is_none_or(|first| first == *guest), "out of turn: {event:?}");
            }
            Kind::LockReleased { name, token, .. } => {
                assert_eq!(locks.entry(name).or_default().holder.take(), Some(*token));
            }
            Kind::Ended(_) => locks.values_mut().for_each(|lock| lock.queue.retain(|waiter| waiter != guest)),
            _ => {}
        }
    }
    assert!(locks.values().all(|lock| lock.holder.is_none()), "a lock outlived its holder");
}

fn plans() -> impl Strategy<Value = Plan> {
    let what = prop_oneof![Just("KILL".into()), (1..20_000).prop_map(|time| format!("FREEZE:{time}us"))];
    let when = prop_oneof![
        (0..100_000).prop_map(|time| format!("{time}us")),
        (1..200).prop_map(|call| format!("call:{call}"))
    ];
    vec((0..GUESTS, what, when), 0..12).prop_map(|faults| {
        let add =
            |plan: Plan, (guest, what, when)| plan.send_to(guest, format!("{what}@{when}").parse().unwrap());
        faults.into_iter().fold(Plan::default(), add)
    })
}

#[test]
fn there_are_never_two_holders_and_tokens_only_grow() {
    let text = SCENARIO.replace(" }", ", restart = 'always', restart-delay = '1ms', max-restarts = 99 }");
    let scenario = Scenario::load(written(&text).path().join("plan/run.toml")).unwrap();
    let simulator = Simulator::bulk(&scenario, &Loader::default().cache(cache()), NonZeroUsize::MIN).unwrap();

    let (reasons, holders) = (RefCell::new(BTreeSet::new()), RefCell::new(0));
    let config = ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let judge = |plan| {
        let (mut events, mut output) = (Vec::new(), Vec::new());
        simulator.execute(&plan, |batch| events.extend_from_slice(batch)).unwrap();
        for event in &events {
            match &event.kind {
                Kind::Output { bytes, .. } => output.extend_from_slice(bytes),
                Kind::LockReleased { reason, .. } => drop(reasons.borrow_mut().insert(*reason as u8)),
                _ => {}
            }
        }
        *holders.borrow_mut() += assert_exclusive(str::from_utf8(&output).unwrap());
        assert_fair(&events);
        Ok(())
    };
    TestRunner::new(config).run(&plans(), judge).unwrap();

    let every_reason = [Release::Dropped, Release::Ended, Release::Expired].map(|reason| reason as u8);
    assert_eq!(reasons.take(), every_reason.into());
    let holders = holders.take();
    println!("{holders} holders");
    assert!(holders > 1000);
}
