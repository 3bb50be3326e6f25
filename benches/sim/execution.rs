//! One whole execution, against the other ways to run one test case.
//!
//! The workload is three atomic saves. Each contender's time covers all that a case needs, from a
//! fresh disk to clearing up, and all are timed in turn within each round.

use super::workload::{executor, on_folder};
use crate::peers::native::{Linking, Native};
use crate::peers::pooled::Pooled;
use crate::support::{Samples, at_least, at_most, guest, inform, memory_folder, per_second, time};

const ROUNDS: usize = 60;

/// A name, how many cases make a sample, and how to run one.
type Contender<'a> = (&'a str, u32, &'a dyn Fn());

pub fn measure() {
    let simulate = executor(&on_folder("saves", &[], memory_folder().path()));
    let [floor, stock] = ["empty", "saves"].map(|name| Pooled::new(&guest(name)).expect("the guest loads"));
    let [dynamic, fixed] = [Linking::Dynamic, Linking::Static].map(|linking| Native::build("saves", linking));

    let mut contenders: [Contender; _] = [
        ("simulated", 500, &simulate),
        ("the floor, an empty guest on bare pooled Wasmtime", 500, &|| floor.run_alone().expect("it runs")),
        ("the tuned stock embedding", 50, &|| {
            dynamic.in_fresh_folder("state", |data| stock.run_in(data).expect("it runs"))
        }),
        ("a native process", 20, &|| save_natively(&dynamic)),
        ("a statically linked one", 20, &|| save_natively(&fixed)),
    ];
    let samples = Samples::interleaved(ROUNDS, &mut contenders, |(_, cases, run)| time(*cases, run));
    contenders.iter().zip(&samples).for_each(|((name, ..), samples)| inform(name, per_second(samples)));

    let [simulated, floor, stock, dynamic, fixed] = &samples[..] else { unreachable!("there are five") };
    at_most("time over the floor's", simulated.ratio_to(floor), 2.5);
    at_least("speed over the stock embedding's", stock.ratio_to(simulated), 10.0);
    at_least("speed over a native process's", dynamic.ratio_to(simulated), 30.0);
    at_least("speed over a statically linked one's", fixed.ratio_to(simulated), 30.0);
}

pub fn save_natively(saves: &Native) {
    saves.in_fresh_folder("state", |_| assert!(saves.run(&[])));
}
