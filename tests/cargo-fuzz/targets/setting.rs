//! Triggers and the other settings that are written as text. A finding stores them as they print.

#![no_main]

use std::fmt::{Debug, Display};
use std::str::FromStr;

use winddown::scenario::fuzz::Allowance;
use winddown::scenario::{Dir, Grace, HttpHost, Invocation, Net, Size, Trigger, Variable};

fn assert_prints_as_it_reads<T: FromStr<Err: Debug> + Display + PartialEq + Debug>(text: &str) {
    if let Ok(setting) = text.parse::<T>() {
        assert_eq!(setting.to_string().parse::<T>().unwrap(), setting);
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert_prints_as_it_reads::<Trigger>(text);
    assert_prints_as_it_reads::<Grace>(text);
    assert_prints_as_it_reads::<Size>(text);
    assert_prints_as_it_reads::<Dir>(text);
    assert_prints_as_it_reads::<Net>(text);
    assert_prints_as_it_reads::<Variable>(text);
    assert_prints_as_it_reads::<Invocation>(text);
    assert_prints_as_it_reads::<Allowance>(text);
    _ = text.parse::<HttpHost>();
});
