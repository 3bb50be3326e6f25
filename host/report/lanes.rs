//! A timeline for a terminal. It fits 80 columns, and its colours only repeat what its characters say.

use std::fmt::Write;
use std::time::Duration;

use anstyle::{AnsiColor, Style};

use super::terminal::DIM;
use super::text::{COLUMNS, fitted, wrapped};
use super::timeline::{Activity, Bar, Fate, Group, Lane, Step, Symbol, Timeline, Tone};
use super::words::{count, roughly};
use crate::fuzz::Finding;

const NAME_COLUMNS: usize = 11;
const VERDICT_COLUMNS: usize = 14;
const TRACK_COLUMNS: usize = COLUMNS - NAME_COLUMNS - VERDICT_COLUMNS - 2;
const MAX_LANES: usize = 24;
const MAX_ROWS: usize = 3;
/// A longer story shows this many steps from its start, and this many from its end.
const SHOWN_STEPS: (usize, usize) = (8, 24);
/// With more lanes than this, backtraces and handles would bury the story.
const MAX_DETAILED_LANES: usize = 3;
const MAX_DETAILS: usize = 12;
const MAX_STEP_BYTES: usize = 400;

/// A character of the drawing.
#[derive(Clone, Copy, PartialEq)]
struct Glyph {
    character: char,
    style: Style,
    /// What the legend says of it, unless it is text.
    meaning: Option<&'static str>,
}

const BLANK: Glyph = Glyph { character: ' ', style: Style::new(), meaning: None };

fn glyph(character: char, style: impl Into<Style>, meaning: &'static str) -> Glyph {
    Glyph { character, style: style.into(), meaning: Some(meaning) }
}

fn body(activity: Activity) -> Glyph {
    match activity {
        Activity::Starting => glyph('.', DIM, "starting"),
        Activity::Running => glyph('=', AnsiColor::Blue.on_default(), "running"),
        Activity::Draining => glyph('~', Tone::Notice, "draining"),
        Activity::Task | Activity::Request | Activity::Handle => {
            Glyph { character: '-', style: DIM, ..BLANK }
        }
        Activity::Waiting => glyph('?', DIM, "waiting"),
        Activity::Holding => glyph('#', AnsiColor::Magenta.on_default(), "holding"),
    }
}

fn tip(fate: Fate) -> Glyph {
    match fate {
        Fate::Finished => glyph('o', Tone::Good, "finished"),
        Fate::Unserved => glyph('!', Tone::Notice, "not served"),
        Fate::Lost => glyph('x', Tone::Bad, "lost"),
    }
}

#[derive(Clone)]
struct Track([Glyph; TRACK_COLUMNS]);

impl Track {
    const EMPTY: Self = Self([BLANK; TRACK_COLUMNS]);

    /// Cells are one column wide, which only ASCII is sure to be.
    fn write(&mut self, from: usize, text: &str, style: Style) {
        for (cell, character) in self.0.iter_mut().skip(from).zip(text.chars()) {
            *cell = Glyph { character: if character.is_ascii() { character } else { '?' }, style, ..BLANK };
        }
    }

    /// Writes `text` if that, and a gap on each side, covers nothing.
    fn write_if_free(&mut self, from: usize, text: &str, style: Style) -> bool {
        let mut around = self.0.iter().take(from + text.len() + 1).skip(from.saturating_sub(1));
        let is_free = from + text.len() <= TRACK_COLUMNS && around.all(|cell| *cell == BLANK);
        if is_free {
            self.write(from, text, style);
        }
        is_free
    }
}

struct Drawing<'a> {
    timeline: &'a Timeline,
    text: String,
    legend: Vec<Glyph>,
}

impl Timeline {
    /// A lane for each guest and peer, and then the steps that matter. It has ANSI styles, for `anstream`.
    pub fn render(&self) -> String {
        self.render_lanes() + "\n" + &self.render_story()
    }

    /// The lanes alone.
    pub fn render_lanes(&self) -> String {
        let (mut drawing, lanes) =
            (Drawing { timeline: self, text: String::new(), legend: Vec::new() }, self.lanes());
        drawing.axis();
        lanes.iter().take(MAX_LANES).for_each(|lane| drawing.lane(lane));
        if let more @ 1.. = lanes.len().saturating_sub(MAX_LANES) {
            let _ = writeln!(drawing.text, "and {}", count(more as u64, "more lane"));
        }
        drawing.finish()
    }

    fn render_story(&self) -> String {
        let (steps, (first, last)) =
            (Vec::from_iter(self.steps.iter().filter(|step| step.is_key)), SHOWN_STEPS);
        let is_detailed = self.lanes().len() <= MAX_DETAILED_LANES;
        let tell = |steps: &[&Step]| steps.iter().map(|step| step.render(is_detailed)).collect::<String>();
        match steps.len().saturating_sub(first + last) {
            0 => tell(&steps),
            hidden => {
                let gap = format!("{DIM}{:8}({} left out){DIM:#}\n", "", count(hidden as u64, "step"));
                tell(&steps[..first]) + &gap + &tell(&steps[first + hidden..])
            }
        }
    }
}

impl Finding {
    /// As [`Self::render`], wrapped to 80 columns.
    pub fn render_narrow(&self) -> String {
        let fit = |line: &str| {
            // A row's text goes on under itself, and not under its label.
            let label_end = line.strip_prefix("  ").and_then(|_| line.split_once(&format!("{DIM:#} ")));
            let (lead, text) = line.split_at(label_end.map_or(0, |(_, text)| line.len() - text.len()));
            wrapped(lead, text)
        };
        self.render().lines().map(fit).collect()
    }
}

impl Step {
    fn render(&self, is_detailed: bool) -> String {
        let clipped = |text| crate::clipped(text, MAX_STEP_BYTES);
        // Simulated times differ by microseconds that mean nothing to a reader.
        let at = roughly(self.at - Duration::from_nanos((self.at.subsec_nanos() % 1_000_000).into()));
        let (style, lead) = (Style::from(self.tone), format!("{DIM}{at:>6}{DIM:#}  "));
        let mut text = wrapped(&format!("{lead}{style}"), &clipped(&self.text));
        text.insert_str(text.len() - 1, &format!("{style:#}"));
        let details = if is_detailed { &self.details[..] } else { &[] };
        for line in details.iter().take(MAX_DETAILS) {
            let words = line.trim_start();
            text += &wrapped(&" ".repeat(10 + line.len() - words.len()), &clipped(words));
        }
        text + if details.len() > MAX_DETAILS { "          …\n" } else { "" }
    }
}

impl Drawing<'_> {
    fn column(&self, at: Duration) -> usize {
        (self.timeline.fraction(at) * (TRACK_COLUMNS - 1) as f64).round() as usize
    }

    fn axis(&mut self) {
        let mut track = Track::EMPTY;
        for tick in self.timeline.ticks() {
            track.write_if_free(self.column(tick), &roughly(tick).replace('µ', "u"), DIM);
        }
        let end = format!("{DIM}{}{DIM:#}", fitted(&roughly(self.timeline.end), VERDICT_COLUMNS).trim_end());
        self.row("", &track, &end);
    }

    fn lane(&mut self, lane: &Lane) {
        self.stimuli(lane);
        let (verdict, failed) = lane.verdict();
        let style = Style::from(if failed { Tone::Bad } else { Tone::Good });
        let mut first =
            Some((&*lane.name, format!("{style}{}{style:#}", fitted(&verdict, VERDICT_COLUMNS).trim_end())));
        for group in [Group::Phases, Group::Requests, Group::Work, Group::Locks] {
            for (index, bars) in lane.rows(group, MAX_ROWS).iter().enumerate() {
                let mut track = self.bars(bars);
                if group == Group::Phases {
                    self.endings(lane, &mut track);
                }
                let heading = group.heading().filter(|_| index == 0).map(|heading| format!("  {heading}"));
                let (name, verdict) =
                    first.take().unwrap_or((heading.as_deref().unwrap_or(""), String::new()));
                self.row(name, &track, &verdict);
            }
        }
        if let Some((name, verdict)) = first {
            self.row(name, &Track::EMPTY, &verdict);
        }
    }

    /// Signals and faults point down at the lane, with their names beside them where there is room.
    fn stimuli(&mut self, lane: &Lane) {
        let mut tracks = [Track::EMPTY; MAX_ROWS];
        let style = Style::from(Tone::Notice).bold();
        for mark in lane.marks.iter().filter(|mark| mark.symbol == Symbol::Stimulus) {
            let (column, label) = (self.column(mark.at), &mark.label);
            let is_named = tracks.iter_mut().any(|track| {
                track.write_if_free(column, &format!("v {label}"), style)
                    || column
                        .checked_sub(label.len() + 1)
                        .is_some_and(|from| track.write_if_free(from, &format!("{label} v"), style))
            });
            if !is_named {
                tracks[0].write_if_free(column, "v", style);
            }
        }
        for track in tracks.iter().rev().filter(|track| track.0 != Track::EMPTY.0) {
            self.row("", track, "");
        }
    }

    fn bars(&self, bars: &[&Bar]) -> Track {
        let mut track = Track::EMPTY;
        let extent = |bar: &Bar| (self.column(bar.from.at), self.column(self.timeline.until(bar)));
        for bar in bars {
            let (from, to) = extent(bar);
            track.0[from..=to].fill(body(bar.activity));
            if bar.activity.group() != Group::Phases && from + bar.label.chars().count() + 4 < to {
                track.write(from + 2, &format!(" {} ", bar.label), Style::new());
            }
        }
        // The worst comes last, so that nothing in a crowded cell hides a loss.
        let mut tips: Vec<_> = bars.iter().filter_map(|bar| Some((bar.fate?, extent(bar).1))).collect();
        tips.sort_unstable();
        tips.into_iter().for_each(|(fate, column)| track.0[column] = tip(fate));
        track
    }

    fn endings(&self, lane: &Lane, track: &mut Track) {
        for mark in lane.marks.iter().filter(|mark| mark.at <= self.timeline.end) {
            track.0[self.column(mark.at)] = match mark.symbol {
                Symbol::Stimulus => continue,
                Symbol::Deadline => glyph('|', Tone::Bad, "deadline"),
                Symbol::Ended { failed: false } => glyph('O', Tone::Good, "ended well"),
                Symbol::Ended { failed: true } => glyph('X', Tone::Bad, "died or failed"),
            };
        }
    }

    fn row(&mut self, name: &str, track: &Track, verdict: &str) {
        let mut line = fitted(name, NAME_COLUMNS) + " ";
        for run in track.0.chunk_by(|left, right| left.style == right.style) {
            let (style, text) = (run[0].style, String::from_iter(run.iter().map(|cell| cell.character)));
            let _ = write!(line, "{style}{text}{style:#}");
        }
        for cell in track.0.iter().filter(|cell| cell.meaning.is_some()) {
            if !self.legend.contains(cell) {
                self.legend.push(*cell);
            }
        }
        let _ = writeln!(self.text, "{}", format!("{line} {verdict}").trim_end());
    }

    fn finish(self) -> String {
        // The joiner keeps each entry on one line while they are wrapped.
        const JOINER: &str = "_";
        let entry = |Glyph { character, style, meaning }: &Glyph| {
            let meaning = meaning.unwrap_or_default().replace(' ', JOINER);
            format!("{style}{character}{style:#}{JOINER}{DIM}{meaning}{DIM:#}{JOINER}")
        };
        let entries = Vec::from_iter(self.legend.iter().map(entry)).join(" ");
        let legend = wrapped(&" ".repeat(NAME_COLUMNS + 1), &entries).replace(JOINER, " ");
        legend.lines().fold(self.text, |text, line| text + line.trim_end() + "\n")
    }
}
