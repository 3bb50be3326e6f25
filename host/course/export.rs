//! A lesson as a project of its own, in which the learner fixes the bug.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use include_dir::{Dir, DirEntry, include_dir};
use toml::{Table, Value};

use super::{Lesson, Version};
use crate::scenario::InvalidSetting;
use crate::scenario::text::{invalid, keywords};
use crate::{Error, WIT_FILES};

static SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/host/course/embedded/sdk");

keywords! {
    /// What an exercise is written in.
    #[derive(Default)]
    pub enum Language {
        /// On the SDK. Every lesson has this.
        #[default]
        Rust = "rust",
        /// Built with componentize-py.
        Python = "python",
        /// Built with jco.
        JavaScript = "javascript",
    }
}

/// What the exercises in one language have in common. Paths are relative to the project.
struct Template {
    /// The part of the README that says how to build the guest.
    build: &'static str,
    /// Where the lesson's source goes.
    source: &'static str,
    /// Where the build leaves the guest.
    guest: &'static str,
    /// Where the WIT package goes.
    wit: &'static str,
    files: &'static [(&'static str, &'static str)],
}

const RUST: Template = Template {
    build: include_str!("project/rust/build.md"),
    source: "src/lesson.rs",
    guest: "target/wasm32-wasip2/release/lesson.wasm",
    wit: "winddown-sdk/wit",
    files: &[
        (".cargo/config.toml", "[build]\ntarget = \"wasm32-wasip2\"\n"),
        (".gitignore", "/findings\n/target\n"),
        ("Cargo.toml", include_str!("project/rust/manifest.toml")),
        ("src/main.rs", include_str!("project/rust/main.rs")),
        ("winddown-sdk/Cargo.toml", include_str!("embedded/sdk.toml")),
    ],
};

const PYTHON: Template = Template {
    build: include_str!("project/python/build.md"),
    source: "lesson.py",
    guest: "lesson.wasm",
    wit: "wit",
    files: &[
        (".gitignore", "/.venv\n/__pycache__\n/findings\n/lesson.wasm\n"),
        ("main.py", include_str!("project/python/main.py")),
        ("system.py", include_str!("project/python/system.py")),
    ],
};

const JAVASCRIPT: Template = Template {
    build: include_str!("project/javascript/build.md"),
    source: "lesson.js",
    guest: "lesson.wasm",
    wit: "wit",
    files: &[
        (".gitignore", "/findings\n/lesson.wasm\n/node_modules\n"),
        ("main.js", include_str!("project/javascript/main.js")),
        ("package.json", include_str!("project/javascript/package.json")),
        ("system.js", include_str!("project/javascript/system.js")),
    ],
};

impl Lesson {
    /// Writes the project into `folder`, and fails if any of its files is there already.
    ///
    /// It builds the broken version, and its scenario expects what the fixed one does.
    pub fn export(&self, language: Language, folder: &Path) -> Result<(), Error> {
        let (template, source) = self.written_in(language)?;
        let guest = Table::from_iter([("path".into(), template.guest.into())]);
        let exercise = self.scenario_of(Version::Fixed, &guest);
        let readme = format!(
            include_str!("project/README.md"),
            title = self.title,
            text = Vec::from_iter(self.paragraphs()).join("\n\n"),
            rule = self.rule,
            source = template.source,
            build = template.build,
        );
        let own = [
            ("README.md", &*readme),
            (template.source, source),
            ("exercise.toml", &exercise.to_string()),
            ("fuzz.toml", &without_faults(exercise).to_string()),
        ];
        let write = || {
            create_all(folder, &own)?;
            create_all(folder, template.files)?;
            create_all(&folder.join(template.wit), &WIT_FILES)?;
            if language == Language::Rust {
                copy(&SDK, &folder.join("winddown-sdk/src"))?;
            }
            self.write_data(folder)
        };
        write().map_err(|reason| Error::Export { path: folder.into(), reason })
    }

    /// Fails, and says which lessons are, unless this one is written in `language`.
    pub fn ensure_written_in(&self, language: Language) -> Result<(), InvalidSetting> {
        self.written_in(language).map(drop)
    }

    fn written_in(&self, language: Language) -> Result<(Template, &'static str), InvalidSetting> {
        Ok(match (language, self.name) {
            (Language::Rust, _) => (RUST, self.source),
            (Language::Python, "ctrl-c") => (PYTHON, include_str!("project/python/ctrl_c.py")),
            (Language::Python, "mid-save") => (PYTHON, include_str!("project/python/mid_save.py")),
            (Language::JavaScript, "ctrl-c") => (JAVASCRIPT, include_str!("project/javascript/ctrl_c.js")),
            (Language::JavaScript, "mid-save") => {
                (JAVASCRIPT, include_str!("project/javascript/mid_save.js"))
            }
            (_, name) => invalid!("`{name}` is only in rust; `ctrl-c` and `mid-save` are also in {language}"),
        })
    }

    /// Makes the folder that the lesson's guests are granted.
    pub(super) fn write_data(&self, folder: &Path) -> io::Result<()> {
        let data = folder.join("data");
        fs::create_dir_all(&data)?;
        let mut missing = self.files.iter().filter(|(name, _)| !data.join(name).exists());
        missing.try_for_each(|(name, text)| create(&data.join(name), text.as_bytes()))
    }
}

/// The fuzzer takes a scenario's own kills and restarts to be normal, and so the harm that they do. It
/// also needs a deadline, to tell a hang from a long drain.
fn without_faults(mut scenario: Table) -> Table {
    scenario.remove("expect");
    if let Some(Value::Array(events)) = scenario.get_mut("send") {
        events.retain(|event| event.as_str().is_some_and(|event| !event.starts_with("KILL")));
    }
    for guest in super::guests(&mut scenario) {
        guest.retain(|key, _| !["send", "restart", "max-restarts", "expect"].contains(&key));
        guest.retain(|key, value| (key, value.as_str()) != ("grace", Some("none")));
    }
    scenario
}

fn copy(embedded: &Dir, root: &Path) -> io::Result<()> {
    embedded.entries().iter().try_for_each(|entry| match entry {
        DirEntry::Dir(folder) => copy(folder, root),
        DirEntry::File(file) => create(&root.join(file.path()), file.contents()),
    })
}

fn create_all(folder: &Path, files: &[(&str, &str)]) -> io::Result<()> {
    files.iter().try_for_each(|(path, text)| create(&folder.join(path), text.as_bytes()))
}

fn create(path: &Path, contents: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::File::create_new(path)?.write_all(contents)
}
