//! A timeline as SVG, with its steps. Places across it are percentages, so it fits any width with no script.

use std::time::Duration;

use super::{Html, html, page};
use crate::report::text::fitted;
use crate::report::timeline::{Activity, Bar, Fate, Group, Lane, Mark, Symbol, Timeline, Tone};
use crate::report::words::{count, roughly};

const ROW_PIXELS: usize = 24;
const NAME_COLUMNS: usize = 14;
const MAX_LANES: usize = 100;
const MAX_ROWS: usize = 8;
/// A longer run shows its last steps, and the last bars of each row.
const MAX_STEPS: usize = 2_000;
const MAX_BARS: usize = 500;
/// For a step's text, and again for its details.
const MAX_STEP_BYTES: usize = 8192;

/// The three columns of the picture, which grow a row at a time.
struct Picture<'a> {
    timeline: &'a Timeline,
    names: Vec<Html>,
    tracks: Vec<Html>,
    verdicts: Vec<Html>,
    height: usize,
    is_whole: bool,
}

impl Timeline {
    /// One offline page, with the lanes and a step-through of the events.
    pub fn to_html(&self, title: &str) -> String {
        page(title, &html!("<h1>{}</h1>{}", title, self.figure()))
    }

    pub(crate) fn figure(&self) -> Html {
        let (lanes, hidden_steps) = (self.lanes(), self.steps.len().saturating_sub(MAX_STEPS));
        let is_whole = lanes.len() <= MAX_LANES && hidden_steps == 0;
        let (names, tracks, verdicts) = Default::default();
        let mut picture = Picture { timeline: self, names, tracks, verdicts, height: ROW_PIXELS, is_whole };
        lanes.iter().take(MAX_LANES).for_each(|lane| picture.lane(lane));

        let tick = |at: Duration| {
            html!(
                r#"<line class="tick" x1="{0}" x2="{0}" y1="18" y2="100%"/><text class="time" x="{0}" y="12">{1}</text>"#,
                self.percent(at),
                roughly(at)
            )
        };
        let shortened = (!picture.is_whole).then(|| {
            let steps = count(self.steps.len() as u64, "step");
            html!("<p>This run has {}, and not all of it is drawn. <code>report --perfetto</code> keeps it all.</p>", steps)
        });
        html!(
            r#"<section class="timeline" aria-label="Timeline">
<div class="lanes" role="img" aria-label="A lane for each guest and client. The steps below tell the same story.">
<svg class="names" height="{0}">{1}</svg>
<svg class="tracks" height="{0}">{2}{3}<line class="cursor" y1="18" y2="100%" visibility="hidden"/></svg>
<svg class="verdicts" height="{0}">{4}</svg></div>
<p class="legend"><span class="finished">● finished</span> <span class="lost">✕ lost</span> <span class="unserved">○ not served</span> <span class="stimulus">▼ signal or fault</span> <span class="deadline">┊ deadline</span></p>
{5}<div class="controls" hidden><button type="button" class="back">← Back</button> <button type="button" class="next">Next →</button> <output>Step through with these, or with the arrow keys.</output></div>
<ol class="steps" tabindex="0" aria-label="Steps">{6}</ol></section>"#,
            picture.height,
            Html::from_iter(picture.names),
            self.ticks().into_iter().map(tick).collect::<Html>(),
            Html::from_iter(picture.tracks),
            Html::from_iter(picture.verdicts),
            shortened.unwrap_or_default(),
            self.listed_steps(hidden_steps),
        )
    }

    fn listed_steps(&self, from: usize) -> Html {
        let clipped = |text: &str| crate::clipped(text, MAX_STEP_BYTES).into_owned();
        let steps = self.steps.iter().enumerate().skip(from).map(|(number, step)| {
            let tone = match step.tone {
                Tone::Plain if step.is_key => "key",
                Tone::Plain => "plain",
                Tone::Good => "good",
                Tone::Notice => "notice",
                Tone::Bad => "bad",
            };
            let details =
                (!step.details.is_empty()).then(|| html!("<pre>{}</pre>", clipped(&step.details.join("\n"))));
            html!(
                r#"<li class="{}" data-step="{}" data-x="{}"><time>{}</time><div>{}{}</div></li>"#,
                tone,
                number,
                self.percent(step.at),
                roughly(step.at),
                clipped(&step.text),
                details.unwrap_or_default()
            )
        });
        steps.collect()
    }

    fn percent(&self, at: Duration) -> String {
        format!("{:.3}%", self.fraction(at) * 100.0)
    }
}

impl Picture<'_> {
    fn lane(&mut self, lane: &Lane) {
        let marks = self.latest(&lane.marks);
        let marks = marks.iter().filter(|mark| mark.at <= self.timeline.end);
        self.height += if marks.clone().any(|mark| mark.symbol == Symbol::Stimulus) { 22 } else { 8 };
        let (top, (verdict, failed)) = (self.height, lane.verdict());
        let name = fitted(&lane.name, NAME_COLUMNS);
        self.names.push(html!(
            r#"<text class="name" y="{}"><title>{}</title>{}</text>"#,
            top + 14,
            lane.name,
            name
        ));
        let tone = if failed { "bad" } else { "good" };
        self.verdicts.push(html!(r#"<text class="{}" y="{}">{}</text>"#, tone, top + 14, verdict));

        for group in Group::ALL {
            let rows = lane.rows(group, MAX_ROWS);
            if let Some(heading) = group.heading().filter(|_| !rows.is_empty()) {
                self.names.push(html!(r#"<text x="12" y="{}">{}</text>"#, self.height + 14, heading));
            }
            for row in &rows {
                let bars = self.latest(row);
                // Tips go on top, or the next bar would cover each.
                let bodies = bars.iter().map(|bar| self.bar(&lane.name, bar));
                let row = bodies.chain(bars.iter().filter_map(|bar| self.tip(bar))).collect();
                self.tracks.push(row);
                self.height += ROW_PIXELS;
            }
        }
        self.height = self.height.max(top + ROW_PIXELS);
        let marks = marks.map(|mark| self.mark(mark, top)).collect();
        self.tracks.push(marks);
    }

    fn latest<'a, T>(&mut self, items: &'a [T]) -> &'a [T] {
        self.is_whole &= items.len() <= MAX_BARS;
        &items[items.len().saturating_sub(MAX_BARS)..]
    }

    fn bar(&self, lane: &str, bar: &Bar) -> Html {
        let (timeline, activity) = (self.timeline, bar.activity.name());
        let length = timeline.until(bar) - bar.from.at;
        let what = match bar.activity.group() {
            Group::Phases => format!("{lane} is {activity}"),
            Group::Locks if bar.activity == Activity::Waiting => format!("{lane} {}", bar.label),
            Group::Locks | Group::Handles => format!("{lane} holds {}", bar.label),
            Group::Requests | Group::Work => format!("{lane} has {activity} \"{}\" in flight", bar.label),
        };
        // A handle is known only by its age, so its first step is the first at that time.
        let first_step = match bar.activity {
            Activity::Handle => timeline.steps.partition_point(|step| step.at < bar.from.at),
            _ => bar.from.step,
        };
        html!(
            r#"<svg class="bar {} {}" x="{}" y="{}" width="{}" height="20" data-from="{}" data-to="{}" data-what="{}"><title>{}, for {}</title><rect width="100%" height="20" rx="3"/><text x="9" y="14">{}</text></svg>"#,
            activity,
            bar.fate.map_or("", Fate::name),
            timeline.percent(bar.from.at),
            self.height,
            timeline.percent(length),
            first_step,
            bar.to.map_or(timeline.steps.len(), |to| to.step),
            what,
            what,
            roughly(length),
            bar.label
        )
    }

    fn tip(&self, bar: &Bar) -> Option<Html> {
        let fate = bar.fate?;
        let symbol = match fate {
            Fate::Finished => '●',
            Fate::Unserved => '○',
            Fate::Lost => '✕',
        };
        let x = self.timeline.percent(self.timeline.until(bar));
        Some(html!(
            r#"<text class="tip {}" x="{}" y="{}">{}</text>"#,
            fate.name(),
            x,
            self.height + 15,
            symbol
        ))
    }

    fn mark(&self, Mark { symbol, label, at }: &Mark, top: usize) -> Html {
        let (x, is_late) = (self.timeline.percent(*at), self.timeline.fraction(*at) > 0.85);
        let (class, from, to) = match symbol {
            Symbol::Stimulus => {
                let (side, text) = if is_late {
                    ("late", format!("{label} ▼"))
                } else {
                    ("early", format!("▼ {label}"))
                };
                let dx = if is_late { 5 } else { -5 };
                return html!(
                    r#"<text class="stimulus {}" x="{}" dx="{}" y="{}">{}</text>"#,
                    side,
                    x,
                    dx,
                    top - 4,
                    text
                );
            }
            Symbol::Deadline => ("deadline", top - 8, self.height),
            Symbol::Ended { failed: true } => ("end bad", top - 1, top + 21),
            Symbol::Ended { failed: false } => ("end good", top - 1, top + 21),
        };
        html!(
            r#"<line class="{0}" x1="{1}" x2="{1}" y1="{2}" y2="{3}"><title>{4}</title></line>"#,
            class,
            x,
            from,
            to,
            label
        )
    }
}
