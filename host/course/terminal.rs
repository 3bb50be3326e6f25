//! Lessons as text. All of it has ANSI styles, for `anstream` to keep or strip.

use anstyle::{AnsiColor, Style};

use super::{Lesson, Played, Version};
use crate::fuzz::Finding;
use crate::report::text::{COLUMNS, wrapped};
use crate::report::words::count;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

/// A line for each lesson.
pub fn contents(course: &[Lesson]) -> String {
    let line = |Lesson { number, name, title, .. }: &Lesson| {
        wrapped(&format!("{number:>3}  {BOLD}{name:<17}{BOLD:#}"), title)
    };
    course.iter().map(line).collect()
}

impl Lesson {
    /// Its title and what it is about.
    pub fn render_opening(&self) -> String {
        let paragraphs: String = self.paragraphs().map(|paragraph| wrapped("", &paragraph) + "\n").collect();
        format!("{BOLD}{}. {}{BOLD:#}\n\n{paragraphs}", self.number, self.title)
    }

    /// The lines of one version that matter.
    pub fn render_source(&self, version: Version) -> String {
        let colour = if version == Version::Broken { AnsiColor::Red } else { AnsiColor::Green };
        let (style, heading) = (colour.on_default().bold(), version.heading());
        let lines: String = self.excerpt(version).map(|line| format!("    {line}\n")).collect();
        format!(
            "{style}{heading}{style:#} {DIM}{}{DIM:#}\n\n{lines}\n",
            "-".repeat(COLUMNS - heading.len() - 1)
        )
    }

    /// The one thing to remember.
    pub fn render_rule(&self) -> String {
        wrapped(&format!("{BOLD}Remember:{BOLD:#} "), &self.rule)
    }
}

impl Played {
    /// The run, what fuzzing found, and what to see in them.
    pub fn render(&self) -> String {
        let mut blocks = Vec::new();
        // A bug that only the fuzzer finds leaves the two versions' runs alike.
        if self.campaign.is_none() || self.version == Version::Broken {
            blocks.push(self.timeline.render());
        }
        if let Some(report) = &self.campaign {
            let extent = if report.complete { "every moment" } else { "some moments" };
            let (executions, findings) =
                (count(report.executions, "run"), count(report.findings.len() as u64, "bug"));
            let result = format!("tried {extent}, in {executions}, and found {BOLD}{findings}{BOLD:#}.");
            blocks.push(wrapped("", &format!("{BOLD}The fuzzer{BOLD:#} {result}")));
            blocks.extend(report.findings.iter().map(Finding::render_narrow));
        }
        blocks.extend(self.moral.iter().map(|moral| wrapped("", moral)));
        blocks.extend(
            self.surprises
                .iter()
                .map(|failure| format!("This is not what the lesson expects: {}", failure.render())),
        );
        blocks.into_iter().map(|block| block + "\n").collect()
    }
}
