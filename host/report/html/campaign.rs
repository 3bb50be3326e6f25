//! A campaign as a map of point against fault, in which a failing cell leads to its finding's story.

use std::collections::{BTreeSet, HashMap};

use super::{Html, html, page};
use crate::fuzz::{Cell, Finding, Report};
use crate::report::Timeline;
use crate::report::text::unstyled;
use crate::report::words::roughly;
use crate::scenario::When;

impl Finding {
    /// One offline page, with the finding and the timeline of its story.
    pub fn to_html(&self) -> String {
        page(&self.kind.to_string(), &html!("<h1>A finding: {}</h1>{}", self.kind, self.story()))
    }

    fn story(&self) -> Html {
        html!("<pre>{}</pre>{}", unstyled(&self.render()), Timeline::from_iter(&self.events).figure())
    }
}

impl Report {
    /// One offline page, with the summary, the map of single faults, and each finding's story.
    pub fn to_html(&self, title: &str) -> String {
        page(title, &html!("<h1>{}</h1>{}", title, self.figure("finding")))
    }

    /// `anchor` begins the ids of the findings, which must be unique in a page.
    pub(crate) fn figure(&self, anchor: &str) -> Html {
        let guests = BTreeSet::from_iter(self.map.iter().map(|cell| &cell.guest));
        let maps = guests.into_iter().map(|guest| {
            let cells = Vec::from_iter(self.map.iter().filter(|cell| cell.guest == *guest));
            self.table(guest, &cells, anchor)
        });
        let findings = self.findings.iter().zip(1..).map(|(finding, number)| {
            html!(
                r#"<details class="finding" id="{0}-{1}"><summary>Finding {1}, {2}: {3}</summary>{4}</details>"#,
                anchor,
                number,
                finding.kind,
                finding.message,
                finding.story()
            )
        });
        html!(
            r#"<pre>{}</pre>{}<p class="legend">A dot passed. A number failed, and opens its finding. A blank was not run: the fault cannot strike there, would do what it does at another point, or was not reached.</p>{}"#,
            unstyled(&(self.render_gaps() + &self.render_summary())),
            maps.collect::<Html>(),
            findings.collect::<Html>()
        )
    }

    fn table(&self, guest: &str, cells: &[&Cell], anchor: &str) -> Html {
        let mut points = Vec::from_iter(cells.iter().map(|cell| cell.send.when));
        points.dedup();
        let faults = BTreeSet::from_iter(cells.iter().map(|cell| cell.send.stimulus.to_string()));
        let by_place: HashMap<_, _> =
            cells.iter().map(|cell| ((cell.send.stimulus.to_string(), cell.send.when), *cell)).collect();

        let cell = |cell: Option<&&Cell>| match cell.map(|cell| (cell.send, cell.finding)) {
            None => html!("<td></td>"),
            Some((send, None)) => html!(r#"<td class="pass" title="{} passed">·</td>"#, send),
            Some((send, Some(index))) => html!(
                r##"<td class="fail"><a href="#{0}-{1}" title="{2} shows finding {1}">{1}</a></td>"##,
                anchor,
                index + 1,
                send
            ),
        };
        let row = |fault: String| {
            let cells = points.iter().map(|point| cell(by_place.get(&(fault.clone(), *point))));
            html!(r#"<tr><th scope="row">{}</th>{}</tr>"#, fault, cells.collect::<Html>())
        };
        let heading = |point: &When| match point {
            When::Call(call) => html!(r#"<th scope="col"><span>call {}</span></th>"#, call),
            When::Time(time) => html!(r#"<th scope="col"><span>{}</span></th>"#, roughly(time.0)),
            other => html!(r#"<th scope="col"><span>{}</span></th>"#, other),
        };
        html!(
            r#"<div class="map" tabindex="0"><table><caption>Single faults in {}</caption><tr><td></td>{}</tr>{}</table></div>"#,
            guest,
            points.iter().map(heading).collect::<Html>(),
            faults.into_iter().map(row).collect::<Html>()
        )
    }
}
