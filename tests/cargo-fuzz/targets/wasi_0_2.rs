//! Any calls, with any arguments, of the simulator's WASI 0.2 and the lifecycle interfaces.

#![no_main]

use std::sync::LazyLock;

use winddown_fuzz::component::Calls;
use winddown_fuzz::puppet::Theatre;

static THEATRE: LazyLock<Theatre> = LazyLock::new(Theatre::new::<Calls>);

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&THEATRE); }, |input: &[u8]| THEATRE.play(input));
