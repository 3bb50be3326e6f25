//! Offline pages. Each is one file, whose policy lets it load nothing and run only its own script.

mod campaign;
mod timeline;

use std::fmt::{Display, Write};

use super::Plain;

/// What every page begins with, which tells it from a file that is not winddown's to replace.
pub const PAGE_START: &str = "<!doctype html>\n<html lang=\"en\" data-generator=\"winddown\">\n";

/// Markup in which all outside text is escaped. Only [`html!`] makes any.
#[derive(Default)]
pub(crate) struct Html(String);

/// Fills the `{}` of a literal. Values are escaped, for text or a quoted attribute, unless they are [`Html`].
macro_rules! html {
    ($template:expr $(, $value:expr)* $(,)?) => {
        // Going through `concat!` forbids `{name}`, which would capture a value without escaping it.
        $crate::report::html::Html::from_template(format!(
            concat!($template) $(, $crate::report::html::Markup::markup(&$value))*
        ))
    };
}

pub(crate) use html;

impl Html {
    pub(crate) fn from_template(markup: String) -> Self {
        Self(markup)
    }
}

impl FromIterator<Self> for Html {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect())
    }
}

pub(crate) trait Markup {
    fn markup(&self) -> String;
}

impl Markup for Html {
    fn markup(&self) -> String {
        self.0.clone()
    }
}

impl<T: Display + ?Sized> Markup for T {
    fn markup(&self) -> String {
        let lines: Vec<_> = self.to_string().split('\n').map(|line| Plain(line).to_string()).collect();
        lines.join("\n").chars().fold(String::new(), |mut markup, character| {
            match character {
                '&' | '<' | '>' | '"' | '\'' => _ = write!(markup, "&#{};", u32::from(character)),
                _ => markup.push(character),
            }
            markup
        })
    }
}

/// A whole page.
pub(crate) fn page(title: &str, body: &Html) -> String {
    let (style, script) = (Html(include_str!("page.css").into()), Html(include_str!("page.js").into()));
    // No text in the page can foresee a hash of itself, so none could carry this nonce.
    let hash = blake3::Hasher::new().update(title.as_bytes()).update(body.0.as_bytes()).finalize().to_hex();
    let page = html!(
        r#"<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'nonce-{0}'; script-src 'nonce-{0}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{1}</title>
<style nonce="{0}">{2}</style>
<header><span>winddown</span><button type="button" id="theme" hidden>Light or dark</button></header>
<main>{3}</main>
<script type="module" nonce="{0}">{4}</script>
</html>
"#,
        hash[..32],
        title,
        style,
        *body,
        script
    );
    [PAGE_START, &page.0].concat()
}
