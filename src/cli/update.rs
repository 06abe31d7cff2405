//! `update`: applies files of changes to a stored graph.

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Args;
use indicatif::HumanCount;

use serde_json::json;

use super::build::{is_first_rank, with_progress};
use super::flags::{NodeFlags, PlaceFlags, VariableFlags};
use super::outcome::Outcome;
use super::text;
use crate::plan::Nodes;
use crate::{Changes, Condition, Error, Input, Result, Summary};

const HEADING: &str = "Changes";

#[derive(Args)]
#[command(mut_arg("paths", |paths| paths
    .long("add")
    .num_args(1)
    .display_order(0)
    .value_name("FILE")
    .help("Edges to merge in, under the graph's rule for duplicates")
    .help_heading(HEADING)))]
pub struct Update {
    /// The graph's folder
    dir: PathBuf,
    /// Edges to take out, whatever their weights; they go before any are added
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    remove: Vec<PathBuf>,
    /// Take out the stored edges of whose features this holds
    #[arg(long, value_name = "SQL", help_heading = HEADING)]
    remove_where: Option<Condition>,
    /// A list of nodes to take out with their edges; the others keep their numbers
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    remove_nodes: Vec<PathBuf>,
    /// A name for this update; if the graph holds it already, nothing is done
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    key: Option<String>,
    /// Take each new node's part from a table of id and part
    #[arg(long, value_name = "PATH", help_heading = HEADING)]
    assignment: Option<PathBuf>,
    /// A changes file, for several types or declared features; flags add to it
    #[arg(long, value_name = "FILE.toml", help_heading = HEADING)]
    changes: Option<PathBuf>,
    #[command(flatten)]
    set: VariableFlags,
    #[command(flatten)]
    tables: NodeFlags,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    place: PlaceFlags,
}

impl Update {
    pub fn execute(self) -> Result<()> {
        let variables = self.set.variables();
        let read = |path| Changes::from_file_with(path, &variables);
        let mut changes = self.changes.map(read).transpose()?.unwrap_or_default();
        let Input { paths: added, edge_type, filter, .. } = self.input.clone();
        let flags = Input { paths: Vec::new(), edge_type: None, filter: None, ..self.input };
        for (tables, paths) in [(&mut changes.remove, self.remove), (&mut changes.add, added)] {
            let given = Input { edge_type: edge_type.clone(), ..Input::new(paths) };
            tables.extend(Some(given).filter(|table| !table.paths.is_empty()));
            tables.iter_mut().for_each(|table| table.overlay(flags.clone()));
        }
        let filtered = changes.remove.iter_mut().chain(&mut changes.add);
        let mut filtered = filtered.filter(|table| !table.paths.is_empty()).peekable();
        if filter.is_some() && filtered.peek().is_none() {
            return Err(Error::invalid(
                "`--where` is for the rows of files of edges, and there are none",
                "to take stored edges out, pass `--remove-where`",
            ));
        }
        filtered.for_each(|table| table.filter = filter.clone().or(table.filter.take()));
        changes.remove.extend(self.remove_where.map(|it| Input {
            edge_type,
            filter: Some(it),
            ..Input::default()
        }));
        let node_type = self.tables.node_type.clone();
        let listed = Nodes { node_type, skip_unknown: true, ..Nodes::listed(self.remove_nodes) };
        changes.remove_nodes.extend(Some(listed).filter(|nodes| !nodes.paths.is_empty()));
        self.tables.apply(&mut changes.nodes);
        changes.key = self.key.or(changes.key);
        changes.assignment = self.assignment.or(changes.assignment);
        changes.missing = self.tables.missing.unwrap_or(changes.missing);

        let config = self.place.config()?;
        let summary = with_progress(|runner| runner.update(&self.dir, &changes, &config))?;
        if is_first_rank(&config)? {
            let Summary { manifest, run, is_repeat } = &summary;
            let held =
                changes.key.as_ref().filter(|_| *is_repeat).map(|key| (key, manifest.keys[key]));
            let repeated = |(key, made)| {
                text::fields(&[(
                    "unchanged",
                    format!("the graph already holds the update {key}, since generation {made}"),
                )])
            };
            let more = json!({ "key": changes.key, "applied": !is_repeat, "run": run });
            Outcome::of_graph(held.map_or_else(|| describe(&summary), repeated), manifest, more)
                .announce();
        }
        Ok(())
    }
}

fn describe(Summary { manifest, run, .. }: &Summary) -> String {
    let update = manifest.update.clone().unwrap_or_default();
    let [edges_removed, edges_added] =
        [update.edges_removed, update.edges_added].map(|edges| text::count(edges, "edge"));
    let [removals, additions, rejected, ignored] = [
        update.removals_read,
        update.additions_read,
        update.rows_rejected,
        update.node_rows_ignored,
    ]
    .map(|rows| text::count(rows, "row"));
    let absent = HumanCount(update.removals_absent);
    let nodes = text::count(update.nodes_added, "node");
    let is_by_rule = update.removals_read == 0 && update.edges_removed > 0;
    let listed =
        if is_by_rule { String::new() } else { format!(", from {removals}; {absent} absent") };
    let mut fields = vec![
        ("graph", text::size_of_graph(manifest)),
        ("removed", format!("{edges_removed}{listed}")),
        ("added", format!("{edges_added} and {nodes}, from {additions}")),
    ];
    let absent_nodes = HumanCount(update.node_removals_absent);
    let rare = [
        (
            update.rows_filtered,
            "filtered",
            format!("{} left out by `where`", text::count(update.rows_filtered, "row")),
        ),
        (
            update.nodes_removed + update.node_removals_absent,
            "removed",
            format!("{}; {absent_nodes} absent", text::count(update.nodes_removed, "node")),
        ),
        (
            update.nodes_refreshed,
            "refreshed",
            format!("the features of {}", text::count(update.nodes_refreshed, "node")),
        ),
    ];
    fields.extend(
        rare.into_iter().filter(|&(count, ..)| count > 0).map(|(_, label, text)| (label, text)),
    );
    if update.rows_rejected > 0 {
        let folder = manifest.generation_folder();
        fields.push(("rejected", format!("{rejected} (see {folder}/rejected.jsonl)")));
    }
    if update.node_rows_ignored > 0 {
        fields.push((
            "ignored",
            format!(
                "{ignored} of stored nodes, which keep their features without `--stored replace`"
            ),
        ));
    }
    let written = text::count(update.parts_written, "part");
    fields
        .extend(Some(("columns", run.columns.clone())).filter(|(_, columns)| !columns.is_empty()));
    fields.extend([
        ("time", format!("{:.2} s in {}", run.seconds, ByteSize(run.peak_memory_bytes))),
        ("generation", format!("{}, with {written} written", text::generation(&update))),
    ]);
    text::fields(&fields)
}
