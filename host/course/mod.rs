//! The lessons of `winddown demo`. Each runs a broken guest and a fixed one, and holds both to a scenario.
//!
//! `cargo package` leaves out `guests/`, so what is embedded from there is reached through the links in
//! `embedded/`.

mod classroom;
mod export;
mod pages;
mod terminal;

use std::collections::BTreeMap;

use include_dir::{Dir, include_dir};
use serde::Deserialize;
use toml::{Table, Value};

pub use self::classroom::{Changes, Classroom, Played};
pub use self::export::Language;
pub use self::pages::pages;
pub use self::terminal::contents;
use crate::Error;
use crate::fuzz::Kind;
use crate::scenario::InvalidSetting;
use crate::scenario::text::{invalid, suggest};

static LESSONS: Dir = include_dir!("$CARGO_MANIFEST_DIR/host/course/lessons");
static SOURCES: Dir = include_dir!("$CARGO_MANIFEST_DIR/host/course/embedded/sources");

/// One lesson, as its file in `lessons/` describes it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lesson {
    /// Its place in the course. The tour is 0.
    #[serde(skip)]
    pub number: usize,
    /// What `demo` calls it.
    #[serde(skip)]
    pub name: &'static str,
    #[serde(skip)]
    source: &'static str,
    title: String,
    text: String,
    rule: String,
    /// What the folder `data` starts with.
    #[serde(default)]
    files: BTreeMap<String, String>,
    /// What the two versions' scenarios share.
    scenario: Table,
    broken: Part,
    fixed: Part,
}

#[derive(Debug, Deserialize)]
struct Part {
    /// What to see in the run. It holds only for the lesson's own settings.
    moral: String,
    /// What fuzzing it finds, in a lesson that fuzzes.
    findings: Option<Vec<Kind>>,
    /// Laid over the shared scenario.
    #[serde(flatten)]
    scenario: Table,
}

/// One of a lesson's two guests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// The one with the bug.
    Broken,
    /// The one without.
    Fixed,
}

impl Version {
    /// In the order in which they are taught.
    pub const BOTH: [Self; 2] = [Self::Broken, Self::Fixed];

    fn function(self) -> &'static str {
        match self {
            Self::Broken => "broken",
            Self::Fixed => "fixed",
        }
    }

    fn heading(self) -> &'static str {
        match self {
            Self::Broken => "Broken",
            Self::Fixed => "Fixed",
        }
    }
}

impl Lesson {
    /// The whole course, in order.
    pub fn all() -> Result<Vec<Self>, Error> {
        let mut files = Vec::from_iter(LESSONS.files());
        files.sort_by_key(|file| file.path());
        let read = |(number, file): (usize, &'static include_dir::File)| {
            let (_, name) =
                file.path().file_stem().and_then(|stem| stem.to_str()?.split_once('-')).unwrap_or_default();
            let mut lesson = Self { number, name, ..toml::from_slice(file.contents()).map_err(Error::host)? };
            let source = SOURCES.get_file(lesson.module() + ".rs").and_then(|file| file.contents_utf8());
            lesson.source = source.unwrap_or_default();
            Ok(lesson)
        };
        files.into_iter().enumerate().map(read).collect()
    }

    /// The lesson with this name or number.
    pub fn find<'a>(course: &'a [Self], wanted: &str) -> Result<&'a Self, InvalidSetting> {
        match course.iter().find(|lesson| lesson.name == wanted || wanted.parse() == Ok(lesson.number)) {
            Some(lesson) => Ok(lesson),
            None => {
                let names = Vec::from_iter(course.iter().map(|lesson| lesson.name));
                invalid!("there is no lesson `{wanted}`; {}", suggest(wanted, &names))
            }
        }
    }

    fn module(&self) -> String {
        self.name.replace('-', "_")
    }

    fn part(&self, version: Version) -> &Part {
        match version {
            Version::Broken => &self.broken,
            Version::Fixed => &self.fixed,
        }
    }

    fn paragraphs(&self) -> impl Iterator<Item = String> {
        self.text.split("\n\n").map(unwrapped)
    }

    /// The lines that matter, which are the body of the version's function.
    fn excerpt(&self, version: Version) -> impl Iterator<Item = &'static str> {
        let start = format!("pub fn {}(", version.function());
        let body = self.source.lines().skip_while(move |line| !line.starts_with(&start)).skip(1);
        body.take_while(|line| *line != "}").map(|line| line.strip_prefix("    ").unwrap_or(line))
    }

    /// The version's scenario, with `guest` laid over each of its guests.
    fn scenario_of(&self, version: Version, guest: &Table) -> Table {
        let mut scenario = self.scenario.clone();
        overlay(&mut scenario, &self.part(version).scenario);
        guests(&mut scenario).for_each(|table| overlay(table, guest));
        scenario
    }
}

fn guests(scenario: &mut Table) -> impl Iterator<Item = &mut Table> {
    let guests = scenario.get_mut("guest").and_then(Value::as_array_mut).into_iter().flatten();
    guests.filter_map(Value::as_table_mut)
}

fn unwrapped(paragraph: &str) -> String {
    Vec::from_iter(paragraph.split_whitespace()).join(" ")
}

/// Tables are merged key by key, and lists of tables by position.
fn overlay(base: &mut Table, over: &Table) {
    for (key, value) in over {
        match (base.get_mut(key), value) {
            (Some(Value::Table(base)), Value::Table(over)) => overlay(base, over),
            (Some(Value::Array(bases)), Value::Array(overs)) if overs.iter().all(Value::is_table) => {
                let overs = overs.iter().filter_map(Value::as_table);
                bases
                    .iter_mut()
                    .filter_map(Value::as_table_mut)
                    .zip(overs)
                    .for_each(|(base, over)| overlay(base, over));
            }
            _ => _ = base.insert(key.clone(), value.clone()),
        }
    }
}
