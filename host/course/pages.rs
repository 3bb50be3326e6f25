//! The course as offline pages.

use super::{Lesson, Played, Version};
use crate::report::html::{Html, html, page};

const TITLE: &str = "How programs end";

/// The name and contents of each page: an index, and one for each lesson with its two runs.
pub fn pages(course: &[(&Lesson, [Played; 2])]) -> Vec<(String, String)> {
    let link = |position: Option<usize>, relation: &str| {
        let lesson = position.and_then(|position| course.get(position)).map(|(lesson, _)| lesson);
        lesson.map_or(html!("<span></span>"), |lesson| {
            let arrows = if relation == "prev" { ("← ", "") } else { ("", " →") };
            html!(
                r#"<a rel="{}" href="{}">{}{}{}</a>"#,
                relation,
                lesson.page_name(),
                arrows.0,
                lesson.title,
                arrows.1
            )
        })
    };
    let lessons = course.iter().enumerate().map(|(position, (lesson, runs))| {
        let (before, after) = (link(position.checked_sub(1), "prev"), link(Some(position + 1), "next"));
        let body = html!(
            r#"{}<nav>{}<a href="index.html">All lessons</a>{}</nav>"#,
            lesson.article(runs),
            before,
            after
        );
        (lesson.page_name(), page(&lesson.title, &body))
    });
    [("index.html".into(), index(course))].into_iter().chain(lessons).collect()
}

fn index(course: &[(&Lesson, [Played; 2])]) -> String {
    let entry = |(lesson, _): &(&Lesson, _)| {
        html!(
            r#"<li value="{}"><a href="{}">{}</a><br>{}</li>"#,
            lesson.number,
            lesson.page_name(),
            lesson.title,
            prose(&lesson.rule)
        )
    };
    let body = html!(
        r#"<h1>{}</h1><p>Every program is stopped sooner or later. Each lesson here shows one that handles it badly beside one that handles it well. The timelines are of real programs, run in winddown's simulator, and you can step through them.</p><ol class="contents">{}</ol>"#,
        TITLE,
        course.iter().map(entry).collect::<Html>()
    );
    page(TITLE, &body)
}

impl Lesson {
    fn page_name(&self) -> String {
        format!("{}.html", self.name)
    }

    fn article(&self, runs: &[Played; 2]) -> Html {
        html!(
            r#"<h1>{}. {}</h1>{}<div class="versions">{}</div><p class="rule"><strong>Remember:</strong> {}</p><details><summary>The whole source</summary><pre>{}</pre></details>"#,
            self.number,
            self.title,
            self.paragraphs().map(|paragraph| html!("<p>{}</p>", prose(&paragraph))).collect::<Html>(),
            runs.iter().map(|played| self.column(played)).collect::<Html>(),
            prose(&self.rule),
            self.source
        )
    }

    fn column(&self, Played { version, moral, timeline, campaign, .. }: &Played) -> Html {
        let campaign =
            campaign.iter().map(|report| html!("<h2>Fuzzing it</h2>{}", report.figure(version.function())));
        html!(
            r#"<section><h2 class="{}">{}</h2><pre>{}</pre><p>{}</p>{}<div>{}</div></section>"#,
            if *version == Version::Broken { "bad" } else { "good" },
            version.heading(),
            Vec::from_iter(self.excerpt(*version)).join("\n"),
            prose(moral.as_deref().unwrap_or_default()),
            timeline.figure(),
            campaign.collect::<Html>()
        )
    }
}

/// Text in which backticks enclose code.
fn prose(text: &str) -> Html {
    let piece =
        |(index, piece)| if index % 2 == 1 { html!("<code>{}</code>", piece) } else { html!("{}", piece) };
    text.split('`').enumerate().map(piece).collect()
}
