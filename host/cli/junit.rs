//! Results as JUnit XML, for CI systems.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::{views, whole};

const START: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"winddown\"";

/// One scenario or finding.
pub struct Case {
    pub name: String,
    pub time: Duration,
    pub result: Verdict,
}

pub enum Verdict {
    /// With any notes on how little that may mean.
    Passed(String),
    /// With the story of what went wrong.
    Failed(String),
    /// winddown could not run it, for this reason.
    Broken(String),
}

/// Until [`write`] replaces it, the file says that the run did not finish, so that no earlier pass stands in for it.
pub fn begin(path: &Path, suite: &str) -> Result<()> {
    views::ensure_room(path, START)?;
    // A pipe, a device or one of our own streams takes one document.
    let is_stream = ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|stream| path.starts_with(stream));
    if is_stream || path.exists() && !path.is_file() {
        return Ok(());
    }
    let result = Verdict::Broken("winddown did not finish: it was stopped, or could not do the job".into());
    views::empty_earlier(path, START);
    write(path, suite, &[Case { name: suite.into(), time: Duration::ZERO, result }])
}

pub fn write(path: &Path, suite: &str, cases: &[Case]) -> Result<()> {
    let mut tests = TestSuite::new(suite);
    for Case { name, time, result } in cases {
        let problem = |kind, text: &str| {
            let mut status = TestCaseStatus::non_success(kind);
            status.set_message(text.lines().next().unwrap_or_default()).set_description(text);
            status
        };
        let status = match result {
            Verdict::Passed(_) => TestCaseStatus::success(),
            Verdict::Failed(story) => problem(NonSuccessKind::Failure, story),
            Verdict::Broken(reason) => problem(NonSuccessKind::Error, reason),
        };
        let mut case = TestCase::new(name, status);
        case.set_classname(suite).set_time(*time);
        tests.add_test_case(case);
    }
    let mut report = Report::new("winddown");
    report.add_test_suite(tests);
    let xml = report.to_string()?;
    whole::file(path, |file| file.write_all(xml.as_bytes()))
        .with_context(|| format!("cannot write {} (choose another with --junit)", path.display()))
}
