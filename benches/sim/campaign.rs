//! What the fuzzer adds to the simulator, and how it scales.

use std::fs;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use wasmtime::Result;
use winddown::fuzz::{self, Options};
use winddown::scenario::Scenario;
use winddown::scenario::fuzz::Family;
use winddown::sim::{Plan, Simulator};

use crate::support::{Samples, inform, judge, not_measured};
use crate::workload::{Workload, loader, scratch};

const ONE: NonZeroUsize = NonZeroUsize::MIN;
const EXECUTIONS: u64 = 20_000;
const ROUNDS: usize = 9;
/// The counter can be killed at three points of each save that leave different disks.
const KILLS_PER_SAVE: u32 = 3;

/// Deep enough that it never runs out of things to try.
fn deep(mut scenario: Scenario) -> Scenario {
    scenario.fuzz.depth = 8;
    scenario
}

/// A campaign's executions a second, against the simulator's with no faults and no oracles.
pub fn rate(workload: &Workload) -> Result<()> {
    let scenario = deep(workload.saves());
    let simulator = Simulator::bulk(&scenario, &loader(), ONE)?;
    let campaign = |jobs| {
        let report = fuzz::run(&scenario, &loader(), &Options { jobs, ..Options::executions(EXECUTIONS) })
            .expect("the campaign runs");
        assert!(report.passed() && report.executions >= EXECUTIONS, "{report}");
        report.time / report.executions as u32
    };
    let samples =
        Samples::interleaved(ROUNDS, &mut [None, Some(ONE), NonZeroUsize::new(2)], |jobs| match jobs {
            Some(jobs) => campaign(*jobs),
            None => {
                let began = Instant::now();
                (0..EXECUTIONS).for_each(|_| drop(simulator.execute(&Plan::default(), |_| {})));
                began.elapsed() / EXECUTIONS as u32
            }
        });
    let [bare, one, two] = &samples[..] else { unreachable!("there are three contenders") };
    let per_second = |samples: &Samples| Duration::from_secs(1).div_duration_f64(samples.median());
    inform(
        "executions a second",
        format!(
            "bare {:.0}, one job {:.0}, two jobs {:.0}",
            per_second(bare),
            per_second(one),
            per_second(two)
        ),
    );
    let (kept, scaled) = (bare.ratio_to(one), one.ratio_to(two));
    judge(
        "a campaign's share of the bare rate",
        format!("{:.0}%", kept * 100.0),
        "at least 80%",
        kept >= 0.8,
    );
    judge("two jobs over one", format!("{scaled:.2}"), "at least 1.8", scaled >= 1.8);
    Ok(())
}

pub fn memory(workload: &Workload) -> Result<()> {
    const MILLION: u64 = 1_000_000;
    let mut resident = Vec::new();
    let report =
        fuzz::watch(&deep(workload.counter(3)), &loader(), &Options::executions(MILLION), |progress| {
            if progress.executions >= (resident.len() as u64 + 1) * MILLION / 10 {
                resident.push(resident_mebibytes());
            }
            ControlFlow::Continue(())
        })?;
    assert!(report.executions >= MILLION, "{report}");
    match resident[..] {
        [_, Some(early), .., Some(late)] => {
            let figure = format!("{early:.1} MiB after 200,000 executions, {late:.1} MiB after a million");
            judge("resident memory", figure, "flat, taken as within 10%", late <= early * 1.1);
        }
        _ => not_measured("resident memory", "there is no /proc"),
    }
    Ok(())
}

fn resident_mebibytes() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: f64 = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()?;
    Some(kibibytes / 1024.0)
}

/// Every kill point of a workload, with a restart after each.
pub fn kills(workload: &Workload) -> Result<()> {
    const SAVES: u32 = 200;
    let sweep = |saves| {
        let mut scenario = workload.counter(saves);
        (scenario.fuzz.faults, scenario.fuzz.depth) = (vec![Family::Kill], 1);
        let report =
            fuzz::run(&scenario, &loader(), &Options { jobs: ONE, time: None, ..Options::default() })
                .expect("the campaign runs");
        assert!(
            report.complete && report.passed() && report.states >= (saves * KILLS_PER_SAVE).into(),
            "{report}"
        );
        report.time
    };
    let scratch = scratch()?;
    let natively = || {
        let (began, data) = (Instant::now(), scratch.path().join("data"));
        for step in 0..SAVES * KILLS_PER_SAVE {
            fs::create_dir(&data).expect("the scratch folder is writable");
            let killed = workload
                .native_counter(scratch.path())
                .args([SAVES, step].map(|number| number.to_string()))
                .status();
            let restarted = workload.native_counter(scratch.path()).status();
            assert!(
                killed.is_ok_and(|status| !status.success())
                    && restarted.is_ok_and(|status| status.success())
            );
            fs::remove_dir_all(&data).expect("the scratch folder is writable");
        }
        began.elapsed()
    };
    let samples = Samples::interleaved(5, &mut [Some(SAVES), Some(10 * SAVES), None], |saves| {
        saves.map_or_else(natively, sweep)
    });
    let [small, large, native] = &samples[..] else { unreachable!("there are three contenders") };
    inform(
        &format!("every kill point of {SAVES} saves"),
        format!("{:.1?}, and natively {:.1?}", small.median(), native.median()),
    );
    let (speed, growth) = (native.ratio_to(small), large.ratio_to(small));
    judge("native over the sweep", format!("{speed:.0}"), "at least 100", speed >= 100.0);
    judge("the sweep of ten times the workload", format!("{growth:.1}"), "at most 15", growth <= 15.0);
    Ok(())
}
