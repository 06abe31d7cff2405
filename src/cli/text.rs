//! Numbers, tables and users' text, as a terminal should show them.

use indicatif::HumanCount;

use crate::store::{Accounting, Manifest};

/// `1 edge`, `103,689 edges`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}

pub fn size_of_graph(manifest: &Manifest) -> String {
    let [nodes, edges, parts] = [
        (manifest.num_nodes, "node"),
        (manifest.num_edges, "edge"),
        (manifest.parts.len() as u64, "part"),
    ]
    .map(|(number, noun)| count(number, noun));
    format!("{nodes} and {edges} in {parts}")
}

/// What became of the rows. Rare fates are named only if some row met them.
pub fn rows(accounting: &Accounting) -> String {
    let fates = [
        (accounting.rows_read, "read", true),
        (accounting.rows_rejected, "rejected (see rejected.jsonl)", false),
        (accounting.edges_mirrored, "mirrored", false),
        (accounting.edges_reversed, "reversed", false),
        (accounting.self_loops_dropped, "dropped as self loops", false),
        (accounting.edges_merged, "merged", true),
    ];
    let named = fates.into_iter().filter(|&(number, _, always)| always || number > 0);
    named
        .map(|(number, fate, _)| format!("{} {fate}", HumanCount(number)))
        .collect::<Vec<_>>()
        .join(", ")
}

/// A line for each label and its value, with the values lined up.
pub fn fields(fields: &[(&str, String)]) -> String {
    let width = fields.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
    fields.iter().map(|(label, value)| format!("{label:width$}  {}\n", printable(value))).collect()
}

/// Escapes control characters, so that no id or file name can give the terminal orders.
pub fn printable(text: &str) -> String {
    let escape = |letter: char| {
        if letter.is_control() && !matches!(letter, '\n' | '\t') {
            letter.escape_default().to_string()
        } else {
            letter.into()
        }
    };
    text.chars().map(escape).collect()
}

/// An option's value or a type, by the name that files give it.
pub fn name(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or("none").into()
}
