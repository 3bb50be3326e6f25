//! Scenario files: TOML, with paths relative to the file.

use std::fmt::Write;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::Scenario;
use super::text::suggest;

const MAX_BYTES: u64 = 16 << 20;
/// Each table's name in the schema, and its heading.
const TABLES: [(&str, &str); 6] = [
    ("Guest", "`[[guest]]`"),
    ("Client", "`[[client]]`"),
    ("Server", "`[[server]]`"),
    ("OfGuest", "`[guest.expect]`"),
    ("OfRun", "`[expect]`"),
    ("Fuzz", "`[fuzz]`"),
];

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
        let invalid = |offset: Option<usize>, mut message: String| {
            let line = offset.and_then(|offset| text.get(..offset)).map(|before| before.split('\n').count());
            if let Some(source) = line.and_then(|line| text.lines().nth(line - 1)) {
                let source = source.trim_start_matches('\u{feff}').trim();
                let _ = write!(message, "\n    {}", &source[..source.floor_char_boundary(200)]);
            }
            FileError::Invalid { path: path.into(), line, message }
        };

        let mut scenario: Self = toml::from_str(&text)
            .map_err(|error| invalid(error.span().map(|span| span.start), reworded(error.message())))?;
        scenario
            .validate()
            .map_err(|error| invalid(scenario.first_invalid_table(&text), error.to_string()))?;

        let folder = path.parent().unwrap_or(Path::new(""));
        scenario.paths_mut().for_each(|path| *path = folder.join(&*path));
        scenario.lock_dir = scenario.lock_dir.map(|path| folder.join(path));
        Ok(scenario)
    }

    /// Where in `text` the table begins that [`Self::validate`] refuses, if one is wrong by itself.
    fn first_invalid_table(&self, text: &str) -> Option<usize> {
        let guest = self.guests.iter().position(|guest| guest.validate().is_err()).map(|at| ("guest", at));
        let client = self.clients.iter().position(|peer| peer.validate().is_err()).map(|at| ("client", at));
        let server = self.servers.iter().position(|peer| peer.validate().is_err()).map(|at| ("server", at));
        let (key, position) = guest.or(client).or(server)?;
        let document = toml::de::DeTable::parse(text).ok()?;
        Some(document.get_ref().get(key)?.get_ref().as_array()?.get(position)?.span().start)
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

/// Puts serde's messages in the words of TOML. It lists every valid word after an unknown one, and
/// the nearest is more use.
pub(super) fn reworded(message: &str) -> String {
    let mut words = message.split('`').skip(1).step_by(2);
    let (typed, choices) = (words.next().unwrap_or_default(), words.collect::<Vec<_>>());
    if message.starts_with("unknown field") {
        misplaced(typed).unwrap_or_else(|| format!("unknown key `{typed}`; {}", suggest(typed, &choices)))
    } else if message.starts_with("unknown variant") {
        format!("unknown value `{typed}`; {}", suggest(typed, &choices))
    } else if message.starts_with("invalid type: map, expected a sequence") {
        "expected a list, as in `env = [\"A=b\"]`; a table in a list has double brackets, as in `[[guest]]`"
            .into()
    } else if message.starts_with("wanted string or table") {
        "expected a word in quotes, as in `restart = \"always\"`".into()
    } else {
        let message =
            message.trim_end().replace("expected a sequence", "expected a list, in square brackets");
        ["u16", "u32", "u64", "usize"].iter().fold(message, |message, integer| {
            message
                .replace(&format!("expected {integer}"), "expected a whole number in range, without quotes")
        })
    }
}

/// Where a key belongs, if it is spelled right.
fn misplaced(key: &str) -> Option<String> {
    let schema = schemars::schema_for!(Scenario).to_value();
    let has_key = |table: &serde_json::Value| table["properties"].get(key).is_some();
    let tables = TABLES.into_iter().filter(|(name, _)| has_key(&schema["$defs"][name]));
    let tables: Vec<_> = tables.map(|(_, heading)| heading).collect();
    let above = has_key(&schema).then(|| "above the first table".into());
    let within = (!tables.is_empty()).then(|| format!("in a {} table", tables.join(" or ")));
    let places: Vec<String> = above.into_iter().chain(within).collect();
    (!places.is_empty()).then(|| format!("`{key}` belongs {}", places.join(", or ")))
}
