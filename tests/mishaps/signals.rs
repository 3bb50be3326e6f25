//! Signals at seeded moments. `WINDDOWN_SEEDS=200` tries that many for each command.

use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rand_core::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rustix::process::{Pid, Signal, kill_process};

use super::{FUZZ, Project};
use crate::support::{Ran, guest};

const SIGNALS: [Signal; 4] = [Signal::KILL, Signal::TERM, Signal::INT, Signal::HUP];

fn start(project: &Project, line: &str) -> Child {
    // A child inherits an ignored signal but not a handled one, so this undoes a `nohup cargo test`.
    signal_hook::flag::register(Signal::HUP.as_raw(), Arc::default()).unwrap();
    project.command(line).spawn().unwrap()
}

fn stop(child: Child, signal: Signal) -> Ran {
    kill_process(Pid::from_child(&child), signal).unwrap();
    Ran::unrecorded(child.wait_with_output().unwrap())
}

fn moments(span: Duration) -> impl Iterator<Item = (Signal, Duration)> {
    let seeds = env::var("WINDDOWN_SEEDS").map_or(SIGNALS.len() as u64, |count| count.parse().unwrap());
    let moment = move |seed| span * (Pcg64Mcg::seed_from_u64(seed).next_u32() % 1000) / 1000;
    SIGNALS.into_iter().cycle().zip((0..seeds).map(moment))
}

/// Stops the command at several moments, and each time runs it again on what was left.
fn assert_survives(line: &str, status: i32) {
    let undisturbed = || {
        let (project, began) = (Project::new(), Instant::now());
        assert_eq!(project.run(line).status(), status, "{line}");
        (began.elapsed(), project.files("out"))
    };
    // The first run may have had to compile.
    let (span, usual) = undisturbed().min(undisturbed());
    for (signal, moment) in moments(span) {
        let project = Project::new();
        let child = start(&project, line);
        thread::sleep(moment);
        let ran = stop(child, signal);

        let context = format!("`{line}` with {signal:?} after {moment:?}: {ran:#?}");
        assert!(ran.exit.signal() == Some(signal.as_raw()) || ran.exit.code() == Some(status), "{context}");
        assert!(!ran.stderr.contains("error") && !ran.stdout.contains("ERROR"), "{context}");
        project.assert_sound(&usual, &context);
        if !project.path("out/export").exists() {
            assert_eq!(project.run(line).status(), status, "{context}");
        }
    }
}

#[test]
fn run_survives() {
    assert_survives("run steps.wat sleep=20 --record out/run.jsonl --cache-dir cache", 0);
}

#[test]
fn a_simulated_run_survives() {
    assert_survives("run save.wat --sim --dir data --record out/run.jsonl --export-disk out/export", 0);
}

#[test]
fn test_survives() {
    assert_survives("test passes.toml --junit out/junit.xml", 0);
    assert_survives("test passes.toml --real --junit out/junit.xml", 0);
}

#[test]
fn fuzz_survives() {
    assert_survives(&format!("{FUZZ} --out out --junit out/junit.xml --html out/page.html"), 1);
}

#[test]
fn replay_survives() {
    assert_survives("replay 1.finding.json --record out/story.jsonl --export-disk out/export", 1);
}

#[test]
fn demo_survives() {
    assert_survives("demo mid-save --html out", 0);
    assert_survives("demo mid-save --export out/export", 0);
}

#[test]
fn report_and_wit_survive() {
    assert_survives("report 1.jsonl --html out/page.html --perfetto out/trace.json", 0);
    assert_survives("wit out", 0);
}

#[test]
fn serve_survives() {
    let project = Project::new();
    fs::copy(guest("handler"), project.path("handler")).unwrap();
    let line = "serve handler --addr 127.0.0.1:0 --record out/serve.jsonl";
    let serve = || {
        let (mut child, began) = (start(&project, line), Instant::now());
        child.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let span = began.elapsed();
        stop(child, Signal::TERM).expect(0, "shutdown on Signal::Terminate\n");
        span
    };
    for (signal, moment) in moments(2 * serve().min(serve())) {
        let child = start(&project, line);
        thread::sleep(moment);
        // HUP only replaces the guest.
        kill_process(Pid::from_child(&child), signal).unwrap();
        let ran = match signal {
            Signal::HUP => stop(child, Signal::TERM),
            _ => Ran::unrecorded(child.wait_with_output().unwrap()),
        };
        let context = format!("{signal:?} after {moment:?}: {ran:#?}");
        assert!(ran.exit.code().is_none_or(|status| status == 0), "{context}");
        project.assert_sound(&Default::default(), &context);
        serve();
    }
}

#[test]
fn an_unfinished_test_leaves_no_earlier_pass_and_no_copies_of_folders() {
    for signal in SIGNALS {
        let project = Project::new();
        let line = "test passes.toml --real --junit junit.xml";
        assert!(project.run(line).status() == 0 && !project.read("junit.xml").contains("<error"));

        fs::write(project.path("passes.toml"), super::SCENARIO.replace("=20", "=3600000")).unwrap();
        let mut child = start(&project, line);
        while project.files("tmp").is_empty() {
            assert_eq!(child.try_wait().unwrap(), None);
            thread::sleep(Duration::from_millis(2));
        }
        assert_eq!(stop(child, signal).exit.signal(), Some(signal.as_raw()));
        assert!(project.read("junit.xml").contains("winddown did not finish"));
        assert_eq!(project.files("tmp").is_empty(), signal != Signal::KILL);
    }
}

#[test]
fn a_simulated_run_whose_output_is_not_read_still_dies_of_a_signal() {
    for signal in SIGNALS {
        let project = Project::new();
        let mut child = start(&project, "run steps.wat flood --sim");
        // Held open, and read no further.
        let mut stdout = child.stdout.take().unwrap();
        stdout.read_exact(&mut [0]).unwrap();
        thread::sleep(Duration::from_millis(100));
        assert_eq!(stop(child, signal).exit.signal(), Some(signal.as_raw()));
    }
}
