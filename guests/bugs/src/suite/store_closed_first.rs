//! The store is closed before the server.
//!
//! Each request uses the store after a short wait. Shutdown closes the store and then drains, so the
//! requests in flight are answered with 500.
//!
//! The fix is to finish the requests before closing what they depend on.

use std::fs::File;
use std::io::{self, Seek};
use std::time::Duration;

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Broken};
use crate::plumbing::http::{InFlight, Request, Server};

pub fn run(variant: Variant) -> io::Result<()> {
    let stop = Signals::new(Signal::STOP);
    let mut store = Some(File::open("/data/settings")?);
    let mut in_flight = InFlight::new(Duration::from_millis(50));
    in_flight.serve(Server::listen()?, &stop, |request| answer(&request, store.as_ref()));

    if variant == Broken {
        store = None;
    }
    in_flight.drain(|request| answer(&request, store.as_ref()));
    Ok(())
}

fn answer(request: &Request, store: Option<&File>) {
    match query(store) {
        Ok(settings) => request.reply(200, &settings),
        Err(error) => request.reply(500, &error.to_string()),
    }
}

fn query(store: Option<&File>) -> io::Result<String> {
    let mut store = store.ok_or_else(|| io::Error::other("the store is closed"))?;
    store.rewind()?;
    io::read_to_string(store)
}
