//! What the fixtures share: the orders that tests give them, and hooks that follow such orders.

pub mod http;

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use std::{env, fs, thread};

use self::bindings::exports::winddown::lifecycle::hooks::{Cause, Guest};
use self::bindings::winddown::lifecycle::{locks, process};

pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "plugin",
        with: { "wasi:io/poll@0.2.0": wasip2::io::poll },
        pub_export_macro: true,
    });
}

/// How many times this instance has been asked.
pub fn count() -> u32 {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    COUNT.fetch_add(1, Ordering::Relaxed) + 1
}

/// Prints an order, so that a test can wait for it, and carries it out.
pub fn obey(order: &str) -> Result<(), String> {
    println!("{order}");
    match order.split_once('=').unwrap_or((order, "")) {
        ("spin", _) => loop {
            std::hint::spin_loop();
        },
        ("sleep", _) => thread::sleep(Duration::from_secs(1_000_000)),
        ("await-drain", _) => wait_until(|| process::remaining().is_some()),
        ("await-file", path) => wait_until(|| fs::exists(path).unwrap()),
        ("refuse-if", path) if fs::exists(path).unwrap() => return Err(format!("{path} exists")),
        ("refuse", _) => return Err("told to refuse".into()),
        ("trap", _) => panic!("told to trap"),
        ("hoard", "memory") => loop {
            std::mem::forget(std::hint::black_box(vec![1_u8; 1 << 20]));
        },
        ("hoard", "fields") => loop {
            std::mem::forget(wasip2::http::types::Fields::new());
        },
        ("stopping", reason) => process::stopping(reason),
        ("extend-and-sleep", seconds) => {
            process::extend(seconds.parse::<u64>().unwrap() * 1_000_000_000);
            thread::sleep(Duration::from_millis(1500));
        }
        ("hold-lock", name) => {
            let claim = locks::Claim::new(name, None);
            claim.subscribe().block();
            std::mem::forget(claim);
        }
        ("write", path) => fs::write(path, "written").unwrap(),
        ("remove", path) => drop(fs::remove_file(path)),
        _ => {}
    }
    Ok(())
}

fn wait_until(done: impl Fn() -> bool) {
    while !done() {
        thread::sleep(Duration::from_millis(2));
    }
}

/// Obeys the orders in the variables `ON_START` and `ON_SHUTDOWN`.
pub struct Hooks;

impl Guest for Hooks {
    fn start() -> Result<(), String> {
        env::var("ON_START").map_or(Ok(()), |order| obey(&order))
    }

    fn shutdown(cause: Cause) -> Result<(), String> {
        match cause {
            Cause::Signal(signal) => println!("shutdown on {signal:?}"),
            Cause::Replaced => println!("shutdown as replaced"),
            Cause::Retired => println!("shutdown as retired"),
        }
        env::var("ON_SHUTDOWN").map_or(Ok(()), |order| obey(&order))
    }
}
