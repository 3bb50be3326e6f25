//! Finds out which folders a failed guest should have been granted.

use std::sync::Arc;

use super::folders::Grant;
use super::scheduler::Scheduler;
use super::{Plan, Prepared, Setup, Simulator};
use crate::Error;
use crate::guest::label;
use crate::record::{Event, Kind};

const MAX_ADVISED: usize = 3;
const THE_PATH: &str = "the path ";

impl Simulator {
    /// The [denials](Kind::Denied) that would explain a failure: paths outside every granted folder.
    ///
    /// A guest's own C library refuses such a path, so the host never hears of it. This executes the
    /// plan again with an empty folder at `/`, to see what is asked of that.
    pub fn ungranted_paths(&self, plan: &Plan) -> Result<Vec<Event>, Error> {
        let mut disk = self.seeded.disk.clone();
        let decoy = Grant::decoy(&mut disk);
        let guests: Vec<_> = self.guests.iter().map(|guest| guest.with_decoy(&decoy)).collect();
        let (mut denials, mut advised) = (Vec::new(), Vec::new());
        let mut consider = |event: &Event| {
            if let Some((what, grant)) = self.advise(event)
                && advised.len() < MAX_ADVISED
                && !advised.contains(&grant)
            {
                advised.push(grant.clone());
                denials.push(Event { kind: Kind::Denied { what, grant: Some(grant) }, ..event.clone() });
            }
        };
        Scheduler::new(self, &guests, Setup::on(disk), plan)?.run(|events| {
            events.iter().for_each(&mut consider);
            Ok(())
        })?;
        Ok(denials)
    }

    /// For a [`denial`] that matters, what was denied and the flags that grant it.
    fn advise(&self, event: &Event) -> Option<(String, String)> {
        let Kind::Denied { what, .. } = &event.kind else { return None };
        let path = what.strip_prefix(THE_PATH).filter(|path| !is_python_source(path))?;
        let (folder, _) = path.trim_end_matches('/').rsplit_once('/').unwrap_or_default();
        let folder = if folder.is_empty() { "/" } else { folder };
        let guest =
            self.guests.iter().find(|guest| event.guest.as_deref() == Some(&guest.settings.name()))?;
        let stay = if folder != "/" && guest.starts_in_next_grant() { " --env PWD=/" } else { "" };
        Some((what.clone(), format!("--dir FOLDER::{folder}{stay}")))
    }
}

impl Prepared {
    fn with_decoy(&self, decoy: &Grant) -> Arc<Self> {
        let has_root = self.grants.iter().any(|grant| matches!(grant.path.trim_matches('/'), "" | "."));
        let grants = self.grants.iter().chain((!has_root).then_some(decoy)).cloned().collect();
        Arc::new(Self { grants, ..self.clone() })
    }

    /// Without `PWD`, Go starts in its first granted folder, so granting one moves its relative paths.
    fn starts_in_next_grant(&self) -> bool {
        let has_own_start = self.provisions.environment.iter().any(|(name, _)| name == "PWD");
        self.program.is_go() && self.grants.is_empty() && !has_own_start
    }
}

/// What a decoy folder records when it is asked for `path`.
pub(super) fn denial(path: &str) -> Kind {
    Kind::Denied { what: label(&format!("{THE_PATH}{path}")), grant: None }
}

/// To print a traceback, Python looks for its sources where componentize-py had them at build time.
fn is_python_source(path: &str) -> bool {
    let path = path.trim_start_matches('/');
    let (top, rest) = path.split_once('/').unwrap_or((path, ""));
    let is_numbered = top.parse::<u8>().is_ok() && (rest.is_empty() || rest.ends_with(".py"));
    is_numbered || matches!(top, "python" | "world" | "bundled")
}
