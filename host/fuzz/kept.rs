//! A finding's file: all that it takes to show the bug again, or to show that it is gone.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::ops::ControlFlow;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::baseline::Baseline;
use super::oracle::{Bug, Judge, Standing};
use super::stage::Stage;
use super::story::Story;
use super::{Finding, Kind, Options, Report, campaign};
use crate::scenario::Scenario;
use crate::scenario::fuzz::Allowance;
use crate::sim::disk::Disk;
use crate::sim::folders::Seeded;
use crate::{Error, Loader};

const FORMAT: &str = "winddown-finding";
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 32 << 20;

/// A finding as it is stored, to be replayed or kept as a regression test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    format: String,
    version: u32,
    /// What kind of bug it is.
    pub kind: Kind,
    subject: String,
    /// What went wrong, when it was found.
    pub message: String,
    /// Whether its campaign allowed it, so that it is no failure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allowed: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    baseline_failed: bool,
    #[serde(rename = "plan")]
    story: Story,
    /// Of the guests, their input and the seed folders, and the versions of winddown and Wasmtime.
    hashes: BTreeMap<String, String>,
    /// The settings. In the file, their paths are relative to it.
    pub scenario: Scenario,
    /// Where the file was written, for when it has been moved away from its guests. It is relative to the
    /// working folder if the scenario's paths all were, so that it means the same in another checkout.
    written_in: PathBuf,
}

/// Why a finding's file could not be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum KeptError {
    /// It could not be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is some other kind of file, or is damaged.
    #[error("it is not a winddown finding ({0}); give a file that `winddown fuzz` wrote")]
    NotAFinding(String),
    /// A later winddown wrote it.
    #[error("it has format version {0}, and this winddown reads up to {VERSION}; upgrade winddown")]
    Newer(u32),
}

/// What became of a finding.
#[derive(Debug)]
#[non_exhaustive]
pub struct Replayed {
    /// What has changed since it was found, such as a guest.
    pub changed: Vec<String>,
    /// The bug, if it is still there.
    pub finding: Option<Finding>,
    /// The search for it, if its own plan no longer showed it.
    pub search: Option<Report>,
}

impl Replayed {
    /// Whether the bug did not show, in a search that had a fair chance to find it.
    pub fn is_gone(&self) -> bool {
        self.finding.is_none() && self.search.as_ref().is_some_and(|search| !search.inconclusive)
    }
}

impl Kept {
    /// What every finding's file name ends with.
    pub const SUFFIX: &str = ".finding.json";

    /// Notes the hashes of all that the scenario reads.
    pub fn new(finding: &Finding, scenario: &Scenario) -> Result<Self, Error> {
        Ok(Self {
            format: FORMAT.into(),
            version: VERSION,
            kind: finding.kind,
            subject: finding.subject.clone(),
            message: finding.message.clone(),
            allowed: finding.allowed,
            baseline_failed: finding.baseline_failed,
            story: finding.story.clone(),
            hashes: hashes(scenario, &Seeded::import(scenario)?.disk)?,
            scenario: scenario.clone(),
            written_in: PathBuf::new(),
        })
    }

    /// Its file's name, which depends only on the bug and on how its guests are run.
    pub fn file_name(&self) -> String {
        let guests: Vec<_> = self.scenario.guests.iter().map(|guest| (guest.name(), &guest.args)).collect();
        let identity = serde_json::json!([self.subject, guests]).to_string();
        format!("{}-{}{}", self.kind, &blake3::hash(identity.as_bytes()).to_hex()[..8], Self::SUFFIX)
    }

    /// Writes it into `folder`, whole or not at all, and returns its path.
    pub fn save(&self, folder: &Path) -> io::Result<PathBuf> {
        std::fs::create_dir_all(folder)?;
        let (mut stored, base) = (self.clone(), folder.canonicalize()?);
        stored.written_in = match stored.scenario.paths_mut().all(|path| path.is_relative()) {
            true => relative(&base, &Path::new(".").canonicalize()?),
            false => base.clone(),
        };
        for path in stored.scenario.paths_mut() {
            *path = relative(&path.canonicalize()?, &base);
        }
        #[cfg_attr(not(unix), expect(unused_mut))]
        let mut file = tempfile::Builder::new();
        #[cfg(unix)]
        file.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let mut file = file.tempfile_in(folder)?;
        file.write_all(&[serde_json::to_vec_pretty(&stored)?, b"\n".into()].concat())?;
        file.as_file().sync_all()?;
        let path = folder.join(self.file_name());
        file.persist(&path)?;
        Ok(path)
    }

    /// Reads a finding's file.
    pub fn load(path: &Path) -> Result<Self, KeptError> {
        let mut text = Vec::new();
        std::fs::File::open(path)?.take(MAX_BYTES).read_to_end(&mut text)?;
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
        let not_a_finding = |error: serde_json::Error| KeptError::NotAFinding(error.to_string());
        let value: serde_json::Value = serde_json::from_slice(text).map_err(not_a_finding)?;
        match value["version"].as_u64() {
            _ if value["format"] != FORMAT => {
                return Err(KeptError::NotAFinding("it names another format".into()));
            }
            Some(version) if version > VERSION.into() => {
                return Err(KeptError::Newer(version.try_into().unwrap_or(u32::MAX)));
            }
            _ => {}
        }
        // From the text again, so that a mistake has its line.
        let mut kept: Self = serde_json::from_slice(text).map_err(not_a_finding)?;
        if kept.story.0.is_empty()
            || kept.story.faults().any(|fault| fault.guest >= kept.scenario.guests.len())
        {
            return Err(KeptError::NotAFinding("its plan does not fit its guests".into()));
        }
        kept.find_inputs(path)?;
        Ok(kept)
    }

    /// Resolves the scenario's paths from the file's own folder or, if it has moved, from where it was written.
    fn find_inputs(&mut self, file: &Path) -> io::Result<()> {
        let file = file.canonicalize()?;
        let (here, working) = (file.parent().unwrap_or(&file), Path::new(".").canonicalize()?);
        let roots = [&*working].into_iter().chain(here.ancestors());
        let mut bases = [here.into()].into_iter().chain(roots.map(|root| lexical(root, &self.written_in)));
        let base = bases.find(|base| self.scenario.paths_mut().all(|path| lexical(base, path).exists()));
        let base = base.as_deref().unwrap_or(here);
        self.scenario.paths_mut().for_each(|path| *path = lexical(base, path));
        Ok(())
    }

    /// Plays its plan. If that no longer shows the bug, searches for it again within `options`, since a
    /// rebuilt guest has the same bugs at other calls.
    pub fn replay(&self, loader: &Loader, options: &Options) -> Result<Replayed, Error> {
        // Only the families of its own faults, and no more of them, so that a search is soon over.
        let mut scenario = self.scenario.clone();
        (scenario.fuzz.depth, scenario.fuzz.allow) = (self.story.depth().max(1), Vec::new());
        if self.kind == Kind::CannotRestart {
            // Otherwise a torn file would take the blame, and this bug would seem to be gone.
            scenario.fuzz.allow.push(Allowance { kind: Kind::TornFile, path: None });
        }
        if self.story.depth() > 0 {
            scenario.fuzz.faults.retain(|family| self.story.has(*family));
        }
        let stage = &Stage::new(&scenario, loader, options.jobs)?;
        let now = hashes(&scenario, stage.seed_disk())?;
        let changed = now
            .into_iter()
            .filter(|(name, hash)| self.hashes.get(name) != Some(hash))
            .map(|(name, _)| name)
            .collect();

        let baseline = &Baseline::learn(stage)?;
        let bug = Bug { kind: self.kind, subject: self.subject.clone(), standing: Standing::Failure };
        if let Some(finding) = Finding::confirm(
            &Judge { stage, baseline, manner: baseline.generous() },
            &self.story,
            &bug,
            &mut 0,
        )? {
            return Ok(Replayed { changed, finding: Some(finding), search: None });
        }
        // A trap is known by its line, and lines move.
        let is_same = |finding: &Finding| {
            finding.kind == self.kind && (finding.subject == self.subject || self.kind == Kind::Trap)
        };
        let mut search =
            campaign::run(stage, options, &mut |progress| match progress.findings.iter().any(is_same) {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            })?;
        // A guest that no longer works at all hides every bug.
        search.inconclusive |= baseline.ran.failed_unasked() && !self.baseline_failed;
        Ok(Replayed {
            changed,
            finding: search.findings.iter().find(|finding| is_same(finding)).cloned(),
            search: Some(search),
        })
    }

    /// Copies the granted folders of a finding's [disk](Finding::disk) into a new or empty real folder.
    pub fn export(&self, disk: &Disk, destination: &Path) -> Result<(), Error> {
        Ok(Seeded::import(&self.scenario)?.export(disk, destination)?)
    }
}

fn hashes(scenario: &Scenario, seed: &Disk) -> Result<BTreeMap<String, String>, Error> {
    let mut files: Vec<_> =
        scenario.fuzz.verify.iter().map(|path| ("the verifier".to_string(), path)).collect();
    for guest in &scenario.guests {
        files.push((format!("the guest {}", guest.name()), &guest.path));
        files.extend(guest.stdin.iter().map(|path| (format!("the stdin of {}", guest.name()), path)));
    }
    let hash = |(name, path): (String, &PathBuf)| {
        let mut hasher = blake3::Hasher::new();
        std::fs::File::open(path)
            .and_then(|file| hasher.update_reader(file).map(drop))
            .map_err(Error::host)?;
        Ok((name, hasher.finalize().to_string()))
    };
    let versions = [
        ("winddown", env!("CARGO_PKG_VERSION").to_string()),
        ("Wasmtime", wasmtime_environ::VERSION.into()),
        ("the seed folders", seed.fingerprint().to_string()),
    ];
    files.into_iter().map(hash).chain(versions.map(|(name, value)| Ok((name.into(), value)))).collect()
}

/// The way from the folder `base` to `path`. Both are canonical.
fn relative(path: &Path, base: &Path) -> PathBuf {
    match path.components().zip(base.components()).take_while(|(a, b)| a == b).count() {
        0 => path.into(),
        shared => {
            let up = base.components().skip(shared).map(|_| Component::ParentDir);
            Some(up.chain(path.components().skip(shared)).collect::<PathBuf>())
                .filter(|way| !way.as_os_str().is_empty())
                .unwrap_or(".".into())
        }
    }
}

/// `base` joined with `path`, even if `base` is no longer there.
fn lexical(base: &Path, path: &Path) -> PathBuf {
    path.components().fold(base.into(), |mut joined: PathBuf, part| {
        if part == Component::ParentDir {
            _ = joined.pop()
        } else {
            joined.push(part)
        }
        joined
    })
}
