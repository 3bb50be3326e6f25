//! Findings' files, and their replay.

#![no_main]

use std::num::NonZeroUsize;

use winddown::fuzz::{Kept, Options};
use winddown_fuzz::{assert_harmless, assert_presentable, confine, file, loader};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(mut kept) = Kept::load(file(input).path()) else { return };
    confine(&mut kept.scenario);
    let replayed = kept.replay(&loader(), &Options { jobs: NonZeroUsize::MIN, ..Options::executions(1) });
    if let Some(finding) = replayed.ok().and_then(|replayed| replayed.finding) {
        assert_harmless(&finding.render());
        assert_presentable(&finding.events);
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    winddown_fuzz::text::mutate(data, size, max_size, seed)
});
