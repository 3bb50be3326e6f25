//! Any calls, with any arguments, of the simulator's WASI preview 1.

#![no_main]

use std::sync::LazyLock;

use winddown_fuzz::module::Calls;
use winddown_fuzz::puppet::Theatre;

static THEATRE: LazyLock<Theatre> = LazyLock::new(Theatre::new::<Calls>);

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&THEATRE); }, |input: &[u8]| THEATRE.play(input));
