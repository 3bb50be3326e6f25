//! A later signal erases TERM.
//!
//! One variable holds the latest signal, and the loop looks at it once a tick. A HUP in the same tick
//! overwrites a TERM.
//!
//! The fix is one flag for each signal.

use std::io;
use std::thread::sleep;
use std::time::Duration;

use winddown_sdk::Signal::{Hangup, Interrupt, Terminate};
use winddown_sdk::Signals;

use crate::Variant::{self, Broken};

pub fn run(variant: Variant) -> io::Result<()> {
    let signals = Signals::new(&[Hangup, Interrupt, Terminate]);
    loop {
        sleep(Duration::from_secs(1));

        let (mut reload, mut quit) = (false, false);
        while let Some(signal) = signals.check() {
            if variant == Broken {
                (reload, quit) = (false, false);
            }
            match signal {
                Hangup => reload = true,
                _ => quit = true,
            }
        }

        if quit {
            return Ok(());
        }
        if reload {
            println!("reloaded");
        }
    }
}
