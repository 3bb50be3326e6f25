//! The lessons: played, changed, run live, exported and written as pages.

use std::fs;
use std::process::Command;

use tempfile::TempDir;
use winddown::Loader;
use winddown::course::{Language, Lesson};
use winddown::fuzz::{self, Options};
use winddown::scenario::Scenario;

use crate::support::{assert_refused, cache, guest, winddown};
use crate::timelines::{assert_fits, printed};

fn demo(line: &str) -> Command {
    let mut command = winddown();
    command.arg("demo").args(line.split_whitespace());
    command
}

/// `demo` exits 1 if a run does not meet its scenario's expectations.
#[test]
fn every_lesson_is_listed_and_goes_as_it_says() {
    let (list, played, course) = (printed(&mut demo("")), printed(&mut demo("all")), Lesson::all().unwrap());
    assert_fits(&list);
    assert_fits(&played);
    assert_eq!(course.len(), 20);
    assert!(course.iter().all(|lesson| list.contains(lesson.name)), "{list}");
    for part in ["\nBroken -", "\nFixed -", "\nRemember: "] {
        assert_eq!(played.matches(part).count(), course.len(), "{part}");
    }
    assert!(!played.contains("---\n\n\n"), "a lesson shows no source:\n{played}");
}

#[test]
fn the_tour_stops_a_guest_finds_its_bug_and_passes_its_fix() {
    let tour = printed(&mut demo("0"));
    let parts = ["fs::write", "v TERM", "status 0", "torn-file", "tour.rs:", "fs::rename", "found 0 bugs"];
    parts
        .iter()
        .fold(&*tour, |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("{part}: {tour}")).1);
}

#[test]
fn flags_change_a_lesson_and_silence_its_claims() {
    let claim = "only as long as the job in hand";
    assert!(printed(&mut demo("four-steps")).contains(claim));
    for (flags, outcome) in [
        ("--grace 50ms", "deadline 137"),
        ("--send KILL@50ms", "KILL 137"),
        ("--policy lambda", "with 2s to finish"),
    ] {
        let played = printed(&mut demo(&format!("four-steps {flags}")));
        assert!(played.matches(outcome).count() == 2 && !played.contains(claim), "{flags}: {played}");
    }
    assert!(printed(&mut demo("four-steps --grace none")).contains("horizon"));
    assert!(!printed(&mut demo("statuses --policy kubernetes")).contains("restarts in"));
    assert_eq!(printed(&mut demo("fuzzer --send TERM@call:4")).matches("leftover:").count(), 1);
}

#[test]
fn mistakes_are_refused() {
    assert_refused(&mut demo("stale-lok"), &["did you mean `stale-lock`"]);
    assert_refused(&mut demo("all --live"), &["one lesson"]);
    assert_refused(&mut demo("power-loss --live"), &["POWER", "without --live"]);

    let folder = tempfile::tempdir().unwrap();
    assert_refused(
        demo("leases --language python --export").arg(folder.path()),
        &["error: `leases` is only in rust", "mid-save"],
    );
    assert_refused(demo("ctrl-c --language pyton --export").arg(folder.path()), &["did you mean `python`"]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[cfg(unix)]
#[test]
fn a_live_lesson_dies_of_a_real_interrupt_and_leaves_nothing() {
    use std::io::{BufRead, BufReader};
    use std::os::unix::process::ExitStatusExt;
    use std::process::Stdio;

    use rustix::process::{Pid, Signal, kill_process};

    let scratch = tempfile::tempdir().unwrap();
    let mut command = demo("ctrl-c --live --fixed");
    let mut child =
        command.env("TMPDIR", scratch.path()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.ends_with("tick")));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert!(lines.any(|line| line.ends_with("goodbye")));

    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.signal(), Some(Signal::INT.as_raw()));
    assert!(String::from_utf8_lossy(&output.stdout).contains("INT 130"), "{output:?}");
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
}

/// The prebuilt guest stands in for the learner's build, which `tests/course/exercises.sh` makes.
fn exercise(lesson: &Lesson, file: &str, version: &str) -> (TempDir, Scenario) {
    let folder = tempfile::tempdir().unwrap();
    lesson.export(Language::Rust, folder.path()).unwrap();
    let mut scenario = Scenario::load(folder.path().join(file)).unwrap();
    for settings in &mut scenario.guests {
        settings.path = guest("lessons");
        settings.env = vec![format!("LESSON={}/{version}", lesson.name.replace('-', "_")).parse().unwrap()];
    }
    (folder, scenario)
}

#[test]
fn every_exercise_fails_its_test_until_it_is_fixed() {
    let loader = Loader::default().cache(cache());
    for lesson in Lesson::all().unwrap() {
        let passes = |version| {
            let (_folder, scenario) = exercise(&lesson, "exercise.toml", version);
            winddown::test::simulated(&scenario, &loader).unwrap().failures.is_empty()
        };
        let is_for_the_fuzzer = ["tour", "fuzzer"].contains(&lesson.name);
        assert_eq!(["broken", "fixed"].map(passes), [is_for_the_fuzzer, true], "{}", lesson.name);
    }
}

#[test]
fn the_fuzzer_tells_a_broken_exercise_from_its_fix() {
    let (loader, course) = (Loader::default().cache(cache()), Lesson::all().unwrap());
    for name in ["tour", "ctrl-c", "mid-save", "power-loss", "fuzzer"] {
        let passes = |version| {
            let (_folder, scenario) = exercise(Lesson::find(&course, name).unwrap(), "fuzz.toml", version);
            fuzz::run(&scenario, &loader, &Options::executions(200)).unwrap().passed()
        };
        assert_eq!(["broken", "fixed"].map(passes), [false, true], "{name}");
    }
}

#[test]
fn a_user_s_files_are_never_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let index = folder.path().join("index.html");
    fs::write(&index, "mine").unwrap();
    assert_refused(demo("mid-save --export").arg(folder.path()), &["not an empty folder"]);
    assert_refused(demo("mid-save --html").arg(folder.path()), &["index.html", "there already"]);
    assert_eq!(
        (folder.path().read_dir().unwrap().count(), &*fs::read_to_string(index).unwrap()),
        (1, "mine")
    );
}

#[test]
fn pages_can_be_written_again() {
    let folder = tempfile::tempdir().unwrap();
    for flags in ["", "--grace 50ms"] {
        printed(demo(&format!("four-steps {flags} --html")).arg(folder.path()));
    }
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(read("index.html").contains(r#"href="four-steps.html""#));
    assert!(read("four-steps.html").contains("with 50ms to finish"));
}
