//! Reports about guests that poll for a plain lock file.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;
use winddown::record::Kind;

use crate::support::{Live, Ran, WORLDS, guest, play, playing, written};

const WAYS: [&str; 4] = ["create", "mkdir", "link", "stat"];

/// The keys of a guest that takes the lock in one way and then sleeps, for each version of WASI.
fn takers(way: &str, folder: &str) -> [String; 2] {
    let dir = format!("dir = ['data::{folder}']");
    [
        format!("path = LOCKER, {dir}, args = ['{way}={folder}/lock', 'ready', 'sleep=3600000']"),
        format!("path = '{}', {dir}, args = ['{way}']", guest("lock-file.wat").display()),
    ]
}

/// With a folder `data`, which has the file that a link is made from.
fn with_data(text: &str) -> TempDir {
    let top = written(text);
    fs::create_dir(top.path().join("plan/data")).unwrap();
    fs::write(top.path().join("plan/data/own"), "").unwrap();
    top
}

/// Plays until the first explanation.
fn explained(top: &TempDir, world: &str) -> Ran {
    if world == "--sim" {
        return play(top, "--sim --horizon 2s");
    }
    let mut live = Live::start(playing(top, ""));
    live.await_event(|kind| matches!(kind, Kind::Idle { .. }));
    live.signal(rustix::process::Signal::TERM);
    live.finish()
}

/// The report's first line about polling, with `T` for each time.
fn polling_line(ran: &Ran) -> String {
    let line = ran.stderr.lines().find(|line| line.contains("Polling")).unwrap_or_default();
    let is_time = |word: &str| {
        word.starts_with(|first: char| first.is_ascii_digit()) && word.contains(char::is_alphabetic)
    };
    let words = line.split_whitespace().map(|word| match is_time(word) {
        true => {
            format!("T{}", word.trim_start_matches(|letter: char| letter.is_alphanumeric() || letter == '.'))
        }
        false => word.into(),
    });
    words.collect::<Vec<_>>().join(" ")
}

fn assert_holder_is_named(fate: &str, expected: &str) {
    for way in WAYS {
        // Each version of WASI waits for the other, by a different path.
        for (holder, waiter) in takers(way, "/shared").iter().zip(takers(way, "/mine").iter().rev()) {
            let text = format!(
                "guest = [
                    {{ name = 'a', {holder}, {fate} }},
                    {{ name = 'b', {waiter}, after = ['a'], explain-after = '400ms' }},
                ]"
            );
            for ran in WORLDS.iter().map(|world| explained(&with_data(&text), world)) {
                assert_eq!(polling_line(&ran), expected, "{text}\n{}", ran.stderr);
            }
        }
    }
}

#[test]
fn a_live_holder_is_named() {
    assert_holder_is_named("", "Polling /mine/lock for T: a made it T ago and is still alive.");
}

#[test]
fn a_dead_holder_is_named() {
    let expected = "Polling /mine/lock for T: a (life 1) made it T ago and has been dead for T";
    assert_holder_is_named("send = ['KILL@ready']", expected);
}

#[test]
fn a_file_from_before_the_run_is_given_its_age() {
    for waiter in takers("create", "/mine") {
        let top = with_data(&format!("guest = [{{ {waiter}, explain-after = '400ms' }}]"));
        let made = SystemTime::now() - Duration::from_secs(3 * 60 * 60);
        File::create(top.path().join("plan/data/lock")).unwrap().set_modified(made).unwrap();
        explained(&top, "").says("it was there before the run and is 3h ");
        explained(&top, "--sim").says("it was there before the run and is 1day old.");
    }
}

#[test]
fn a_kill_at_a_deadline_tells_the_same_even_of_a_guest_that_never_waits() {
    for step in ["create", "spin-stat"] {
        let text = format!(
            "send = ['TERM@ready']
            guest = [
                {{ name = 'a', path = LOCKER, dir = ['data'], args = ['create=data/lock'] }},
                {{ name = 'b', path = LOCKER, dir = ['data'], args = ['listen', 'ready', '{step}=data/lock'], after = ['a'] }},
            ]"
        );
        for flags in ["--grace 1s", "--grace 50ms --sim"] {
            play(&with_data(&text), flags)
                .expect(137, "")
                .says("Polling data/lock for ")
                .says("a (life 1) made it");
        }
    }
}

/// Simulates guests that are given their steps, until the horizon kills them and reports on each.
fn line_at_horizon(guests: &[&str]) -> String {
    let table = |(steps, name): (&&str, _)| {
        let args: Vec<_> = steps.split(' ').chain(["sleep=3600000"]).collect();
        format!("[[guest]]\nname = '{name}'\npath = LOCKER\ndir = ['data']\nargs = {args:?}\n")
    };
    let ran =
        play(&with_data(&guests.iter().zip('a'..).map(table).collect::<String>()), "--sim --horizon 3s");
    polling_line(ran.says("horizon"))
}

#[test]
fn the_holder_is_the_guest_that_made_the_file_last() {
    let guests = [
        "create=data/lock remove=data/lock",
        "sleep=5 create=data/lock",
        "sleep=9 append=data/lock create=data/lock",
    ];
    assert_eq!(line_at_horizon(&guests), "Polling data/lock for T: b made it T ago and is still alive.");
}

#[test]
fn a_path_that_never_comes_is_said_to_be_missing() {
    assert_eq!(line_at_horizon(&["await-file=data/go"]), "Polling data/go for T: it does not exist.");
}

#[test]
fn nothing_is_said_of_guests_that_are_not_polling() {
    let thrice = |steps: &str| [steps; 3].join(" ");
    let cases: [&[&str]; _] = [
        &[&format!("sleep=2900 {}", thrice("read=data/own make-folders=data"))],
        &[&format!("sleep=2900 {}", thrice("make-folders=data/out write=data/out/f sleep=10"))],
        &[&thrice("read=data/own sleep=10")],
        &["await-file=data/go", "sleep=2900 write=data/go"],
        &["create=data/lock sleep=2900 remove=data/lock", "sleep=5 create=data/lock"],
    ];
    for guests in cases {
        assert_eq!(line_at_horizon(guests), "", "{guests:?}");
    }
}
