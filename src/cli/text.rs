//! Numbers, tables and users' text, as a terminal should show them.

use indicatif::HumanCount;

use crate::formats::Coding;
use crate::graph::Domain;
use crate::store::{Manifest, REJECTED_FILE, StoredUpdate};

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
    let removed = if manifest.removed_nodes > 0 {
        format!(" ({} removed)", HumanCount(manifest.removed_nodes))
    } else {
        String::new()
    };
    format!("{nodes}{removed} and {edges} in {parts}")
}

/// `3`, or `3 (key 2026-03-07)`.
pub fn generation(update: &StoredUpdate) -> String {
    let key = update.key.as_ref().map_or(String::new(), |key| format!(" (key {key})"));
    format!("{}{key}", update.generation)
}

/// A graph's types, features and steps, and how its tables of nodes matched, if it has any of those.
pub fn schema(manifest: &Manifest) -> Vec<(&'static str, String)> {
    let mut fields = Vec::new();
    if !manifest.node_types.is_empty() {
        let [nodes, edges] =
            [manifest.node_types.len(), manifest.edge_types.len()].map(|types| types as u64);
        fields.push((
            "types",
            format!("{} and {}", count(nodes, "node type"), count(edges, "edge type")),
        ));
    }
    let of_type = |index: usize| {
        manifest.node_types.get(index).map_or(String::new(), |name| format!("{name} "))
    };
    for feature in &manifest.features {
        let owner = match feature.domain {
            Domain::Node => of_type(feature.types[0]) + "nodes",
            Domain::Edge => match Vec::from_iter(
                feature.types.iter().filter_map(|&at| manifest.edge_types.get(at)),
            )[..]
            {
                [] => "edges".into(),
                [only] => format!("{only} edges"),
                [first, second] => format!("{first} and {second} edges"),
                ref many => format!("edges of {} types", many.len()),
            },
        };
        let values = match (&feature.classes, &feature.shape[..]) {
            (Some(classes), _) => count(classes.len() as u64, "label"),
            (None, []) if feature.time.is_some() => "times".into(),
            (None, []) => feature.dtype.to_string(),
            (None, shape) => format!("{}{shape:?}", feature.dtype),
        };
        let made = match feature.coding.as_deref() {
            Some(Coding { transform: Some(transform), .. }) => format!(", {}", name(transform)),
            Some(Coding { join, .. }) if !join.is_empty() => {
                format!(", joining {}", join.join(", "))
            }
            _ => String::new(),
        };
        fields.push(("feature", format!("{} of {owner}: {values}{made}", feature.name)));
    }
    for table in &manifest.node_tables {
        let [read, unmatched, missing, repeated] =
            [table.rows_read, table.unmatched_ids, table.missing_rows, table.repeated_rows]
                .map(HumanCount);
        let filtered = if table.rows_filtered > 0 {
            format!(" {} filtered out,", HumanCount(table.rows_filtered))
        } else {
            String::new()
        };
        let counts = format!(
            "{read} read,{filtered} {unmatched} in no edge, {missing} missing, {repeated} repeated"
        );
        let filled = if table.gaps_filled > 0 {
            format!(", {} filled", count(table.gaps_filled, "gap"))
        } else {
            String::new()
        };
        fields.push((
            "table",
            format!("{}{}: {counts}{filled}", of_type(table.node_type), table.holds),
        ));
    }
    for step in &manifest.steps {
        let counts = step
            .counts
            .iter()
            .map(|(what, &count)| format!(", {}: {}", what.replace('_', " "), HumanCount(count)));
        let result = step.result.as_ref().map_or(String::new(), |folder| format!(" -> {folder}"));
        let [nodes, edges] = [count(step.num_nodes, "node"), count(step.num_edges, "edge")];
        fields.push((
            "step",
            format!("{}: {nodes}, {edges}{}{result}", step.op, String::from_iter(counts)),
        ));
    }
    fields
}

/// What became of the rows. Rare fates are named only if some row met them.
pub fn rows(manifest: &Manifest) -> String {
    let accounting = &manifest.accounting;
    let lists = manifest.files.keys().filter(|file| file.ends_with(REJECTED_FILE));
    let list = lists.min_by_key(|file| file.len()).map_or(REJECTED_FILE, |file| file);
    let rejected = format!("rejected (see {list})");
    let fates = [
        (accounting.rows_read, "read", true),
        (accounting.rows_rejected, &*rejected, false),
        (accounting.rows_filtered, "filtered out", false),
        (accounting.edges_mirrored, "mirrored", false),
        (accounting.edges_reversed, "reversed", false),
        (accounting.self_loops_dropped, "dropped as self loops", false),
        (accounting.edges_merged, "merged", true),
        (accounting.edges_added, "added by steps", false),
        (accounting.edges_removed, "removed", false),
    ];
    let named = fates.into_iter().filter(|&(number, _, always)| always || number > 0);
    named
        .map(|(number, cancel, _)| format!("{} {cancel}", HumanCount(number)))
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
