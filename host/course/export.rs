//! A lesson as a Cargo project of its own, in which the learner fixes the bug.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use include_dir::{Dir, DirEntry, include_dir};
use toml::Table;

use super::{Lesson, Version};
use crate::{Error, WIT_FILES};

static SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/host/course/embedded/sdk");

impl Lesson {
    /// Writes the project into `folder`, and fails if any of its files is there already.
    ///
    /// It builds the broken version, and its scenario expects what the fixed one does.
    pub fn export(&self, folder: &Path) -> Result<(), Error> {
        let guest = toml::toml! { path = "target/wasm32-wasip2/release/lesson.wasm" };
        let exercise = self.scenario_of(Version::Fixed, &guest);
        let paragraphs = Vec::from_iter(self.paragraphs()).join("\n\n");
        let readme = format!(
            include_str!("project/README.md"),
            title = self.title,
            text = paragraphs,
            rule = self.rule
        );
        let files = [
            ("README.md", &*readme),
            ("Cargo.toml", include_str!("project/manifest.toml")),
            (".cargo/config.toml", "[build]\ntarget = \"wasm32-wasip2\"\n"),
            (".gitignore", "/findings\n/target\n"),
            ("src/main.rs", include_str!("project/main.rs")),
            ("src/lesson.rs", self.source),
            ("exercise.toml", &exercise.to_string()),
            ("fuzz.toml", &without_faults(exercise).to_string()),
            ("winddown-sdk/Cargo.toml", include_str!("embedded/sdk.toml")),
        ];
        let sdk = folder.join("winddown-sdk");
        let write = || {
            files.iter().try_for_each(|(path, text)| create(&folder.join(path), text.as_bytes()))?;
            WIT_FILES
                .iter()
                .try_for_each(|(path, text)| create(&sdk.join("wit").join(path), text.as_bytes()))?;
            copy(&SDK, &sdk.join("src"))?;
            self.write_data(folder)
        };
        write().map_err(|reason| Error::Export { path: folder.into(), reason })
    }

    /// Makes the folder that the lesson's guests are granted.
    pub(super) fn write_data(&self, folder: &Path) -> io::Result<()> {
        let data = folder.join("data");
        fs::create_dir_all(&data)?;
        let mut missing = self.files.iter().filter(|(name, _)| !data.join(name).exists());
        missing.try_for_each(|(name, text)| create(&data.join(name), text.as_bytes()))
    }
}

/// The fuzzer takes a scenario's own kills and restarts to be normal, and so the harm that they do.
fn without_faults(mut scenario: Table) -> Table {
    scenario.remove("expect");
    for guest in super::guests(&mut scenario) {
        guest.retain(|key, _| !["send", "restart", "max-restarts", "expect"].contains(&key));
    }
    scenario
}

fn copy(embedded: &Dir, root: &Path) -> io::Result<()> {
    embedded.entries().iter().try_for_each(|entry| match entry {
        DirEntry::Dir(folder) => copy(folder, root),
        DirEntry::File(file) => create(&root.join(file.path()), file.contents()),
    })
}

fn create(path: &Path, contents: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::File::create_new(path)?.write_all(contents)
}
