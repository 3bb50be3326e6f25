//! What the fuzzer adds to the simulator, and how it scales.

use std::num::NonZeroUsize;
use std::time::Duration;

use winddown::fuzz::{self, Options};
use winddown::scenario::Scenario;
use winddown::scenario::fuzz::Family;

use super::execution::save_natively;
use super::workload::{executor, on_folder};
use crate::peers::native::{Linking, Native};
use crate::support::{Samples, at_least, at_most, inform, loader, memory_folder, per_second, time};

const ONE: NonZeroUsize = NonZeroUsize::MIN;
const TWO: NonZeroUsize = NonZeroUsize::new(2).unwrap();
const EXECUTIONS: u32 = 20_000;
/// The counter can be killed at three points of each save that leave different disks.
const KILLS_PER_SAVE: u32 = 3;

/// A name, and what takes one sample.
type Contender<'a> = (&'a str, &'a dyn Fn() -> Duration);

fn compare<const N: usize>(rounds: usize, mut contenders: [Contender; N]) -> [Samples; N] {
    let mut samples = Samples::interleaved(rounds, &mut contenders, |(_, sample)| sample()).into_iter();
    contenders.map(|(name, _)| {
        samples.next().inspect(|samples| inform(name, per_second(samples))).expect("each has its samples")
    })
}

/// Deep enough that it never runs out of things to try.
fn deep(mut scenario: Scenario) -> Scenario {
    scenario.fuzz.depth = 8;
    scenario
}

/// A campaign's executions a second, against the simulator's with no faults and no oracles.
pub fn rate() {
    let seed = memory_folder();
    let scenario = deep(on_folder("saves", &[], seed.path()));
    let campaign = |jobs| {
        let options = Options { jobs, ..Options::executions(EXECUTIONS.into()) };
        let report = fuzz::run(&scenario, &loader(), &options).expect("the campaign runs");
        assert!(report.passed() && report.executions >= EXECUTIONS.into(), "{report}");
        report.time / report.executions as u32
    };
    let execute = executor(&scenario);
    let [dynamic, fixed] = [Linking::Dynamic, Linking::Static].map(|linking| Native::build("saves", linking));
    let [bare, one, two, dynamic, fixed] = compare(
        9,
        [
            ("bare executions", &|| time(EXECUTIONS, &execute)),
            ("a campaign on one core", &|| campaign(ONE)),
            ("a campaign on two", &|| campaign(TWO)),
            ("a native process", &|| time(200, || save_natively(&dynamic))),
            ("a statically linked one", &|| time(200, || save_natively(&fixed))),
        ],
    );
    at_least("a campaign's share of the bare rate", bare.ratio_to(&one), 0.8);
    at_least("two cores over one", one.ratio_to(&two), 1.8);
    at_least("speed over a native process's", dynamic.ratio_to(&one), 30.0);
    at_least("speed over a statically linked one's", fixed.ratio_to(&one), 30.0);
}

#[cfg(target_os = "linux")]
pub fn memory() {
    const MILLION: u64 = 1_000_000;
    let (seed, mut resident) = (memory_folder(), Vec::new());
    let scenario = deep(on_folder("counter", &[3], seed.path()));
    let report = fuzz::watch(&scenario, &loader(), &Options::executions(MILLION), |progress| {
        if progress.executions >= (resident.len() as u64 + 1) * MILLION / 10 {
            resident.push(crate::real::process::kibibytes(std::process::id(), "VmRSS") as f64 / 1024.0);
        }
        std::ops::ControlFlow::Continue(())
    });
    assert!(report.is_ok_and(|report| report.executions >= MILLION));
    let [_, early, .., late] = resident[..] else { unreachable!("each tenth is noted") };
    inform(
        "resident memory",
        format!("{early:.1} MiB after 200,000 executions, {late:.1} MiB after a million"),
    );
    at_most("the later over the earlier", late / early, 1.1);
}

/// Every kill point of a workload, with a restart after each.
pub fn kills() {
    const SAVES: u32 = 200;
    let seed = memory_folder();
    let sweep = |saves| {
        let mut scenario = on_folder("counter", &[saves], seed.path());
        (scenario.fuzz.faults, scenario.fuzz.depth) = (vec![Family::Kill], 1);
        let options = Options { jobs: ONE, time: None, ..Options::default() };
        let report = fuzz::run(&scenario, &loader(), &options).expect("the campaign runs");
        let has_swept = report.complete && report.states >= (saves * KILLS_PER_SAVE).into();
        assert!(has_swept && report.passed(), "{report}");
        report.time
    };
    let natively = |counter: &Native| {
        let kill_and_restart = |step| {
            counter.in_fresh_folder("count", |_| assert!(!counter.run(&[SAVES, step]) && counter.run(&[])))
        };
        time(1, || (0..SAVES * KILLS_PER_SAVE).for_each(kill_and_restart))
    };
    let [dynamic, fixed] =
        [Linking::Dynamic, Linking::Static].map(|linking| Native::build("counter", linking));
    let [small, large, dynamic, fixed] = compare(
        5,
        [
            ("sweeps of every kill point of 200 saves", &|| sweep(SAVES)),
            ("sweeps of 2,000 saves", &|| sweep(10 * SAVES)),
            ("sweeps of 200 saves by native processes", &|| natively(&dynamic)),
            ("sweeps by statically linked ones", &|| natively(&fixed)),
        ],
    );
    at_least("speed over native processes'", dynamic.ratio_to(&small), 100.0);
    at_least("speed over statically linked ones'", fixed.ratio_to(&small), 100.0);
    at_most("time for ten times the saves", large.ratio_to(&small), 12.0);
}
