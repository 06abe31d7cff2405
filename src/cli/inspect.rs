//! `inspect`: a graph's counts, degrees, balance and cut.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Args;
use indicatif::HumanCount;
use serde::Serialize;

use super::outcome::Outcome;
use super::text;
use crate::store::KeptGeneration;
use crate::store::{Options, Statistics};
use crate::{Accounting, EdgeType, Graph, IdType, Manifest, Result, StoredFeature, WeightType};

#[derive(Args)]
pub struct Inspect {
    /// The graph's folder
    dir: PathBuf,
}

#[derive(Serialize)]
struct Report<'a> {
    num_nodes: u64,
    num_edges: u64,
    id_type: IdType,
    weight_type: Option<WeightType>,
    node_types: &'a [String],
    edge_types: &'a [EdgeType],
    edges_by_type: &'a [u64],
    features: &'a [StoredFeature],
    options: &'a Options,
    accounting: &'a Accounting,
    generations: Vec<KeptGeneration>,
    keys: &'a BTreeMap<String, u64>,
    removed_nodes: u64,
    #[serde(flatten)]
    statistics: Statistics,
}

impl Inspect {
    pub fn execute(self) -> Result<()> {
        let graph = Graph::open(self.dir)?;
        let manifest = graph.manifest();
        let statistics = graph.statistics()?;
        let generations = graph.generations()?;
        let text = describe(manifest, &statistics) + &describe_generations(manifest, &generations);
        let &Manifest {
            num_nodes,
            num_edges,
            id_type,
            weight_type,
            ref options,
            ref accounting,
            ..
        } = manifest;
        let json = serde_json::json!(Report {
            generations,
            keys: &manifest.keys,
            removed_nodes: manifest.removed_nodes,
            num_nodes,
            num_edges,
            id_type,
            weight_type,
            node_types: &manifest.node_types,
            edge_types: &manifest.edge_types,
            edges_by_type: &manifest.edges_by_type,
            features: &manifest.features,
            options,
            accounting,
            statistics
        });
        Outcome { text, json }.answer()
    }
}

/// Those that are stored, and the keys of those that have been dropped.
fn describe_generations(manifest: &Manifest, kept: &[KeptGeneration]) -> String {
    let is_dropped = |key: &String| kept.iter().all(|it| it.update.key.as_ref() != Some(key));
    let mut dropped = Vec::from_iter(manifest.keys.iter().filter(|(key, _)| is_dropped(key)));
    dropped.sort_by_key(|&(_, generation)| generation);
    let mut lines = Vec::from_iter(dropped.iter().map(|(key, made)| {
        ("generation", format!("{made} (key {key}): applied, and its files dropped"))
    }));
    for KeptGeneration { num_nodes, num_edges, update } in kept {
        let [nodes, edges] = [text::count(*num_nodes, "node"), text::count(*num_edges, "edge")];
        let [added, removed] = [update.edges_added, update.edges_removed].map(HumanCount);
        let changes = if update.generation > 0 {
            format!("; edges added: {added}, removed: {removed}")
        } else {
            String::new()
        };
        lines.push((
            "generation",
            format!("{}: {nodes} and {edges}{changes}", text::generation(update)),
        ));
    }
    if manifest.generation() > 0 || lines.len() > 1 {
        format!("\n{}", text::fields(&lines))
    } else {
        String::new()
    }
}

fn describe(manifest: &Manifest, statistics: &Statistics) -> String {
    let Statistics {
        degree_direction,
        max_degree,
        mean_degree,
        cut_fraction,
        node_balance,
        edge_balance,
        ..
    } = *statistics;
    let layout: Vec<_> = manifest.options.layout.iter().map(text::name).collect();
    let of_type = |(at, name): (usize, &String)| {
        format!(
            "; {} {name}",
            HumanCount(manifest.parts.iter().map(|part| part.nodes_by_type[at]).sum())
        )
    };
    let node_types: String = manifest.node_types.iter().enumerate().map(of_type).collect();
    let mut report = text::fields(&[
        ("graph", format!("{}{node_types}", text::size_of_graph(manifest))),
        (
            "stored",
            format!(
                "{}; ids: {}, weights: {}",
                layout.join(", "),
                text::name(manifest.id_type),
                text::name(manifest.weight_type)
            ),
        ),
        ("rows", text::rows(manifest)),
        (
            &format!("{degree_direction}-degree"),
            format!(
                "mean {mean_degree:.2}, most {}, none for {}",
                HumanCount(max_degree),
                text::count(statistics.nodes_of_degree_zero, "node")
            ),
        ),
        ("self loops", HumanCount(statistics.self_loops).to_string()),
        (
            "balance",
            format!(
                "the largest part has {node_balance:.2}x the mean nodes and {edge_balance:.2}x the mean edges"
            ),
        ),
        (
            "cut",
            format!("{} ({:.1}%)", text::count(statistics.cut_edges, "edge"), cut_fraction * 100.0),
        ),
        (
            "replication",
            format!(
                "with their halos, the parts hold each node {:.2} times",
                statistics.replication_factor
            ),
        ),
    ]);
    let mut schema = text::schema(manifest);
    let edge_types = manifest.edge_types.iter().zip(&manifest.edges_by_type);
    schema.extend(
        edge_types
            .map(|(name, &edges)| ("type", format!("{name}: {}", text::count(edges, "edge")))),
    );
    if !schema.is_empty() {
        report += &format!("\n{}", text::fields(&schema));
    }
    let width = statistics.parts.iter().map(|part| part.path.len()).max().unwrap_or(0);
    report.push('\n');
    let mut row = |cells: [&str; 6]| {
        let [path, nodes, edges, cut, halo, size] = cells;
        writeln!(report, "{path:width$} {nodes:>14} {edges:>15} {cut:>15} {halo:>14} {size:>10}")
            .expect("a string takes any text");
    };
    row(["part", "nodes", "edges", "cut edges", "halo nodes", "size"]);
    for part in &statistics.parts {
        let [nodes, edges, cut, halo] =
            [part.num_nodes, part.num_edges, part.cut_edges, part.halo_nodes]
                .map(|number| HumanCount(number).to_string());
        row([
            &text::printable(&part.path),
            &nodes,
            &edges,
            &cut,
            &halo,
            &ByteSize(part.bytes).to_string(),
        ]);
    }
    report
}
