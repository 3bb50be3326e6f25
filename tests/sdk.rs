//! The guest SDK, through its scripted fixture (`guests/fixtures/src/bin/sdk.rs`) and its example server.

mod http;
#[cfg(unix)]
mod load;
mod locks;
mod model;
mod node;
mod reports;

use std::time::Duration;

use winddown::record::request::Outcome;
use winddown::record::{Cause, Kind, Stream};

use crate::support::{self, Ran, guest, record, winddown};

/// Simulates the fixture, with its steps and any flags.
fn simulate(line: &str) -> Ran {
    support::run(&format!("sdk --sim {line}"))
}

/// The same with scripted clients of its server. Each is the keys of a `[[client]]`, separated by `; `.
fn simulate_with(clients: &[&str], line: &str) -> Ran {
    let mut scenario = format!("[[guest]]\npath = '{}'\nallow-net = ['loopback']\n", guest("sdk").display());
    for client in clients {
        scenario += &format!("[[client]]\nconnect = 8080\n{}\n", client.replace("; ", "\n"));
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("scenario.toml");
    std::fs::write(&path, scenario).unwrap();
    record(winddown().args(["run", "--sim"]).arg(path).args(line.split_whitespace()))
}

/// The signals sent, the lines printed and the start of a drain, in order, and then the status.
fn story(ran: &Ran) -> String {
    let mut story = Vec::new();
    for event in &ran.events {
        match &event.kind {
            Kind::Signal { signal, .. } => story.push(format!("[{signal}]")),
            Kind::Output { stream, bytes } => {
                let text = String::from_utf8_lossy(bytes);
                match stream {
                    Stream::Stdout => story.extend(text.lines().map(String::from)),
                    Stream::Stderr => story.extend(
                        text.strip_prefix("draining after ")
                            .map(|cause| format!("draining({})", cause.trim())),
                    ),
                }
            }
            _ => {}
        }
    }
    let ending = ran.ending();
    story.push(match ending.cause {
        Cause::Exit { code } => code.to_string(),
        Cause::Signal { signal } => format!("{} ({signal})", ending.status),
        Cause::Deadline { .. } => format!("{} (deadline)", ending.status),
        _ => format!("{} (trap)", ending.status),
    });
    story.join(" → ")
}

/// What became of each request, by client and number.
fn replies(ran: &Ran) -> Vec<String> {
    let mut ended: Vec<_> = (ran.events.iter())
        .filter_map(|event| match &event.kind {
            Kind::RequestEnded(request) => Some(request),
            _ => None,
        })
        .collect();
    ended.sort_by_key(|request| (request.client.clone(), request.number));
    let describe = |outcome: &Outcome| match outcome {
        Outcome::Answered { status: Some(status), .. } => status.to_string(),
        Outcome::Answered { reply, .. } => reply.clone(),
        Outcome::Refused => "refused".into(),
        Outcome::Aborted => "aborted".into(),
        _ => "no reply".into(),
    };
    ended.iter().map(|request| describe(&request.outcome)).collect()
}

#[track_caller]
fn drain_time(ran: &Ran) -> Duration {
    ran.ending().drain.unwrap().time
}

/// One test for each case: `name: [clients] "steps and flags" => "story" [replies];`.
macro_rules! cases {
    ($($name:ident: $([$($client:expr),*])? $line:literal => $story:literal $([$($reply:expr),*])?;)*) => {$(
        #[test]
        fn $name() {
            let ran = super::simulate_with(&[$($($client),*)?], $line);
            assert_eq!(super::story(&ran), $story, "{}", ran.stderr);
            let replies: &[&str] = &[$($($reply),*)?];
            assert_eq!(super::replies(&ran), replies);
        }
    )*};
}
use cases;
