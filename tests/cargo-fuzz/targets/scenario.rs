//! Scenario files. One that is accepted survives being kept in a finding, and can be played.

#![no_main]

use winddown::scenario::Scenario;
use winddown_fuzz::{assert_harmless, confine, file, loader};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(mut scenario) = Scenario::load(file(input)) else { return };
    let kept = serde_json::to_value(&scenario).unwrap();
    assert_eq!(serde_json::from_value::<Scenario>(kept).unwrap(), scenario);

    confine(&mut scenario);
    let failures =
        winddown::test::simulated(&scenario, &loader()).map_or(Vec::new(), |tested| tested.failures);
    failures.iter().for_each(|failure| assert_harmless(&failure.render()));
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    winddown_fuzz::text::mutate(data, size, max_size, seed)
});
