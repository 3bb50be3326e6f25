//! Fitting text to a terminal of 80 columns.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub(crate) const COLUMNS: usize = 80;

pub(crate) fn unstyled(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

fn width(text: &str) -> usize {
    anstream::adapter::strip_str(text).map(UnicodeWidthStr::width).sum()
}

/// The longest start of unstyled `text` that fits, and the rest.
fn split_at_width(text: &str, columns: usize) -> (&str, &str) {
    let mut used = 0;
    let overflow = text.char_indices().find(|(_, character)| {
        used += character.width().unwrap_or(0);
        used > columns
    });
    text.split_at(overflow.map_or(text.len(), |(at, _)| at))
}

/// Unstyled `text`, cut or padded to exactly this width.
pub(super) fn fitted(text: &str, columns: usize) -> String {
    let text = match split_at_width(text, columns) {
        (whole, "") => whole.into(),
        _ => format!("{}…", split_at_width(text, columns.saturating_sub(1)).0),
    };
    let padding = " ".repeat(columns.saturating_sub(text.width()));
    text + &padding
}

/// Whole lines that begin with `lead`, and go on under its end. Only a word with no style is ever broken.
pub(crate) fn wrapped(lead: &str, text: &str) -> String {
    let indent = width(lead).min(COLUMNS / 2);
    let pieces = text.split(' ').flat_map(|word| {
        let mut rest = Some(word);
        std::iter::from_fn(move || {
            let word = rest.take()?;
            let (piece, more) =
                if word.contains('\x1b') { (word, "") } else { split_at_width(word, COLUMNS - indent) };
            rest = Some(more).filter(|more| !more.is_empty());
            Some(piece)
        })
    });
    let (mut lines, mut used) = (lead.to_owned(), indent);
    for (index, piece) in pieces.enumerate() {
        if index > 0 && used + 1 + width(piece) > COLUMNS {
            lines.extend(["\n", &" ".repeat(indent)]);
            used = indent;
        } else if index > 0 {
            lines.push(' ');
            used += 1;
        }
        lines += piece;
        used += width(piece);
    }
    lines + "\n"
}
