//! Scenario files: TOML, with paths relative to the file.

use std::fmt::Write;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::Scenario;
use super::text::suggest;

const MAX_BYTES: u64 = 16 << 20;

/// Why a scenario file was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// It could not be read as text.
    #[error("cannot read the scenario {}: {reason}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        reason: io::Error,
    },
    /// It has a mistake.
    #[error("{}{}: {message}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
    Invalid {
        /// The file.
        path: PathBuf,
        /// The line of the mistake, from 1, if it has one.
        line: Option<usize>,
        /// What is wrong, and what to write instead.
        message: String,
    },
}

impl Scenario {
    /// Reads and checks a scenario file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, FileError> {
        let path = path.as_ref();
        let text = read(path).map_err(|reason| FileError::Unreadable { path: path.into(), reason })?;
        // TOML leaves the line ends inside a multi-line string to the reader.
        let text = text.replace("\r\n", "\n");
        let invalid = |line, message| FileError::Invalid { path: path.into(), line, message };

        let mut scenario: Self = toml::from_str(&text).map_err(|error| {
            let line = error
                .span()
                .and_then(|span| text.get(..span.start))
                .map(|before| before.matches('\n').count() + 1);
            let mut message = with_nearest(error.message());
            if let Some(source) = line.and_then(|line| text.lines().nth(line - 1)) {
                let _ = write!(message, "\n    {}", &source[..source.floor_char_boundary(200)].trim());
            }
            invalid(line, message)
        })?;
        scenario.validate().map_err(|error| invalid(None, error.to_string()))?;

        let folder = path.parent().unwrap_or(Path::new(""));
        for guest in &mut scenario.guests {
            let folders = guest.dir.iter_mut().chain(&mut guest.read_only_dir).map(|dir| &mut dir.host);
            for path in [&mut guest.path].into_iter().chain(&mut guest.stdin).chain(folders) {
                *path = folder.join(&*path);
            }
        }
        Ok(scenario)
    }

    /// The JSON Schema of scenario files, for editors.
    pub fn schema() -> String {
        format!("{:#}\n", schemars::schema_for!(Self).as_value())
    }
}

fn read(path: &Path) -> io::Result<String> {
    let mut text = String::new();
    match File::open(path)?.take(MAX_BYTES + 1).read_to_string(&mut text) {
        Ok(read) if read as u64 > MAX_BYTES => Err(io::Error::other("it is larger than 16MiB")),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            Err(io::Error::other("it is not UTF-8; save it as UTF-8"))
        }
        read => read.map(|_| text),
    }
}

/// serde lists every valid word after an unknown one. The nearest is more use.
fn with_nearest(message: &str) -> String {
    let mut words = message.split('`').skip(1).step_by(2);
    let (what, typed) = match (message.split_once(" `"), words.next()) {
        (Some(("unknown field", _)), Some(typed)) => ("key", typed),
        (Some(("unknown variant", _)), Some(typed)) => ("value", typed),
        _ => return message.trim_end().into(),
    };
    format!("unknown {what} `{typed}`; {}", suggest(typed, &words.collect::<Vec<_>>()))
}
