//! Whether an execution pays for memory and files that it does not touch.

use std::fs;

use winddown::scenario::{Guest, Scenario};

use super::workload::{executor, on_folder};
use crate::support::{Samples, at_most, fill_folder, inform, memory_folder, per_second, time};

const MEGABYTES: usize = 100;
/// Walking a deeper tree or more page tables is not free, but a copy would take thousands of times as long.
const MOST: f64 = 1.5;

pub fn measure() {
    let (empty, full) = (memory_folder(), memory_folder());
    fill_folder(full.path(), MEGABYTES);
    compare("seed folder", [&empty, &full].map(|seed| on_folder("saves", &[], seed.path())));

    let guests = memory_folder();
    let with_data = |bytes: usize| {
        let (path, data, pages) =
            (guests.path().join(format!("{bytes}.wat")), "x".repeat(bytes), bytes.div_ceil(1 << 16));
        let start = r#"(func (export "_start") (i32.store (i32.const 0) (i32.const 1)))"#;
        let text =
            format!(r#"(module (memory (export "memory") {pages}) (data (i32.const 0) "{data}") {start})"#);
        fs::write(&path, text).expect("the folder is writable");
        Scenario::from(Guest::new(path))
    };
    compare("initial memory", [1 << 16, MEGABYTES * 1_000_000].map(with_data));
}

fn compare(what: &str, scenarios: [Scenario; 2]) {
    let samples =
        Samples::interleaved(30, &mut scenarios.each_ref().map(executor), |execute| time(500, execute));
    inform(&format!("executions with next to no {what}"), per_second(&samples[0]));
    inform(&format!("with {MEGABYTES} MB of {what}"), per_second(&samples[1]));
    at_most("time with over time without", samples[1].ratio_to(&samples[0]), MOST);
}
