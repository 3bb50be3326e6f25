//! What the targets share. Each of them fails by panicking, hanging or running out of memory.

pub mod component;
pub mod dice;
pub mod module;
pub mod puppet;
pub mod text;

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tempfile::NamedTempFile;
use winddown::Loader;
use winddown::record::{Event, Reader, World, Writer};
use winddown::report::{Terminal, Timeline};
use winddown::scenario::Scenario;

/// Enough for every script, and soon burned by one that never ends.
pub const HORIZON_FUEL: u64 = 2_000_000;

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../fuzz/fixtures").join(name)
}

pub fn loader() -> Loader {
    static CACHE: LazyLock<PathBuf> =
        LazyLock::new(|| env::current_exe().unwrap().with_file_name("fuzz-cache"));
    Loader::default().cache(&*CACHE)
}

/// For the readers that take a path.
pub fn file(contents: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(contents).unwrap();
    file
}

/// Points every path at the fixtures, so that no input can name a file of this machine, and bounds the work.
pub fn confine(scenario: &mut Scenario) {
    for guest in &mut scenario.guests {
        (guest.name, guest.path) = (Some(guest.name()), fixture("save.wat"));
        guest.stdin.iter_mut().for_each(|path| *path = fixture("data/a"));
        guest.dir.iter_mut().chain(&mut guest.read_only_dir).for_each(|dir| dir.host = fixture("data"));
    }
    scenario.fuzz.verify.iter_mut().for_each(|path| *path = fixture("save.wat"));
    scenario.horizon_fuel = scenario.horizon_fuel.min(HORIZON_FUEL);
}

/// Checks that a record of the events can be read, with nothing lost that it holds.
pub fn assert_recordable(events: &[Event]) {
    let write = |events: &[Event]| {
        let mut record = Vec::new();
        Writer::new(&mut record, World::Real).unwrap().write(events).unwrap();
        String::from_utf8(record).unwrap()
    };
    let record = write(events);
    let read: Vec<_> = Reader::new(record.as_bytes()).unwrap().map(Result::unwrap).collect();
    assert_eq!(write(&read), record);
}

/// Draws every view of the events.
pub fn assert_presentable(events: &[Event]) {
    let mut timeline = Timeline::default();
    timeline.extend(events);
    let lines = events.iter().filter_map(|event| Terminal::Timeline.render(event));
    lines.chain([timeline.render()]).for_each(|text| assert_harmless(&text));

    let mut trace = Vec::new();
    timeline.write_perfetto(&mut trace).unwrap();
    serde_json::from_slice::<serde_json::Value>(&trace).unwrap();
    assert!(!timeline.to_html(text::MARKUP).contains(text::MARKUP));
}

/// Checks that text for a terminal has no control character but line ends and styles.
pub fn assert_harmless(text: &str) {
    let is_style = |rest: &str| {
        rest.strip_prefix('[')
            .is_some_and(|rest| rest.trim_start_matches(|c| matches!(c, '0'..='9' | ';')).starts_with('m'))
    };
    let is_plain = !text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\x1b'));
    assert!(is_plain && text.split('\x1b').skip(1).all(is_style), "{text:?}");
}
