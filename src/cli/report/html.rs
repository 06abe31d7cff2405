//! Markup, kept apart from text by its type.

use std::fmt;

use indicatif::HumanCount;

use crate::cli::text::printable;

/// Markup that is safe to put in a page. A user's text gets in only through [`Html::text`].
#[derive(Default, Clone)]
pub struct Html(pub String);

/// Formats markup. What it takes in must be numbers, literals or [`Html`].
macro_rules! html {
    ($($format:tt)*) => { $crate::cli::report::html::Html(format!($($format)*)) };
}
pub(super) use html;

impl Html {
    /// Shows `text` as it is, and its control characters by their codes.
    pub fn text(text: &str) -> Html {
        let escape = |letter: char| match letter {
            '&' | '<' | '>' | '"' | '\'' => format!("&#{};", u32::from(letter)),
            // These would reorder the text around them.
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => letter.escape_default().collect(),
            _ => letter.into(),
        };
        Html(printable(text).chars().map(escape).collect())
    }

    /// A table cell for an id or a file's name. A long one wraps, and then scrolls.
    pub fn name_cell(text: &str) -> Html {
        html!("<td><div class=name>{}</div></td>", Html::text(text))
    }

    pub fn count_cell(count: u64) -> Html {
        html!("<td class=number>{}</td>", HumanCount(count))
    }

    /// A figure, and beside it a bar of this `share` of the cell.
    pub fn bar_cells(figure: impl fmt::Display, share: f64) -> Html {
        let percent = if share.is_finite() { 100.0 * share.clamp(0.0, 1.0) } else { 0.0 };
        html!(
            "<td class=number>{figure}</td><td class=bar><div style=width:{percent:.1}%></div></td>"
        )
    }

    /// `head` and each of `rows` are cells.
    pub fn table(head: &str, rows: impl IntoIterator<Item = Html>) -> Html {
        let rows: Html = rows.into_iter().map(|cells| html!("<tr>{cells}</tr>\n")).collect();
        html!("<table><tr>{head}</tr>\n{rows}</table>")
    }
}

impl fmt::Display for Html {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(pieces: I) -> Html {
        Html(pieces.into_iter().map(|piece| piece.0).collect())
    }
}
