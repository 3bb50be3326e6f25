//! One whole execution, against the other ways to run one test case.
//!
//! The workload is three atomic saves. Each contender's time covers all that a case needs, from a
//! fresh disk to clearing up, and all are timed in turn within each round.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::{Duration, Instant};

use wasmtime::Result;
use winddown::sim::{Plan, Simulator};

use crate::stock::Stock;
use crate::support::{Samples, inform, judge};
use crate::workload::{Workload, loader, scratch};

const ROUNDS: usize = 60;
const SAVED: [u8; 32] = [b'3'; 32];

/// How many cases make a sample, and how to run one.
type Contender<'a> = (u32, Box<dyn Fn() + 'a>);

pub fn run(workload: &Workload) -> Result<()> {
    let scratch = scratch()?;
    let simulator = Simulator::bulk(&workload.saves(), &loader(), NonZeroUsize::MIN)?;
    let (floor, stock) = (Stock::new(&workload.empty)?, Stock::new(&workload.saves)?);
    let simulate = || simulator.execute(&Plan::default(), |_| {}).expect("the simulator runs");
    assert_eq!(simulate().disk.read_file(simulator.folders()[0].root, "state")?, SAVED);

    let native = |_: &Path| {
        assert!(workload.native_saves(scratch.path()).status().is_ok_and(|status| status.success()))
    };
    let mut contenders: [Contender; _] = [
        (500, Box::new(|| assert_eq!(simulate().outcome.status, 0))),
        (500, Box::new(|| floor.run_alone().expect("the empty guest runs"))),
        (
            50,
            Box::new(|| in_fresh_folder(scratch.path(), |data| stock.run_in(data).expect("the guest runs"))),
        ),
        (20, Box::new(|| in_fresh_folder(scratch.path(), native))),
    ];
    let samples = Samples::interleaved(ROUNDS, &mut contenders, |(cases, run)| {
        let began = Instant::now();
        (0..*cases).for_each(|_| run());
        began.elapsed() / *cases
    });
    let [simulated, floor, stock, native] = &samples[..] else { unreachable!("there are four contenders") };

    let (rate, calls) = (Duration::from_secs(1).div_duration_f64(simulated.median()), simulate().calls);
    inform(
        "simulated",
        format!("{:.1?}, or {rate:.0} a second, with {calls} host calls", simulated.median()),
    );
    inform("the floor, an empty guest on bare pooled Wasmtime", format!("{:.1?}", floor.median()));
    inform("the tuned stock embedding", format!("{:.1?}", stock.median()));
    inform("a native process", format!("{:.1?}", native.median()));
    let ratio = simulated.ratio_to(floor);
    judge("simulated over the floor", format!("{ratio:.2}"), "at most 2.5", ratio <= 2.5);
    for (peer, samples, target) in [("stock", stock, 10.0), ("native", native, 30.0)] {
        let ratio = samples.ratio_to(simulated);
        judge(
            &format!("{peer} over simulated"),
            format!("{ratio:.1}"),
            &format!("at least {target}"),
            ratio >= target,
        );
    }
    Ok(())
}

fn in_fresh_folder(scratch: &Path, run: impl FnOnce(&Path)) {
    let data = scratch.join("data");
    fs::create_dir(&data).expect("the scratch folder is writable");
    run(&data);
    // This fails unless the case saved its file and left no other.
    fs::remove_file(data.join("state")).and_then(|()| fs::remove_dir(&data)).expect("the case saved");
}
