//! Records, and every view of them.

#![no_main]

use winddown::record::Reader;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(reader) = Reader::new(input) else { return };
    winddown_fuzz::assert_presentable(&Vec::from_iter(reader.flatten()));
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    winddown_fuzz::text::mutate(data, size, max_size, seed)
});
