//! The flags that say what to compute and where. Those that are given override a file's settings.

use std::path::PathBuf;

use clap::Args;

use crate::graph::Column;
use crate::job::Job;
use crate::plan::{Balance, Config, Duplicates, Layout, NodeTable, Order, Partition};
use crate::steps::catalog::Repartition;
use crate::{Condition, Fill, Missing, Repeated, Result, Stored, Unmatched, Variables};

#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct PlaceFlags {
    #[command(flatten)]
    config: Config,
    /// A config file that says where to run; flags override it
    #[arg(long = "config", value_name = "FILE")]
    config_file: Option<PathBuf>,
}

impl PlaceFlags {
    pub fn config(self) -> Result<Config> {
        self.config.admit_clients();
        let of_file = self.config_file.map(Config::from_file).transpose()?.unwrap_or_default();
        of_file.admit_clients();
        Ok(self.config.or(of_file))
    }
}

#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct VariableFlags {
    /// Give ${NAME} a value in the file
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_variable)]
    set: Vec<(String, String)>,
}

impl VariableFlags {
    pub fn variables(self) -> Variables {
        self.set.into_iter().collect()
    }
}

fn parse_variable(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("expected a name, `=` and a value")
}

#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct NodeFlags {
    /// A table of node features: an id, and a feature in each other column
    #[arg(long, value_name = "FILE", help_heading = "Features")]
    node_table: Vec<PathBuf>,
    /// Its column of ids (default: one with a name like `id`)
    #[arg(long, value_name = "COLUMN", requires = "node_table", help_heading = "Features")]
    node_id: Option<Column>,
    /// The nodes' type, in a graph of several
    #[arg(long, value_name = "TYPE", help_heading = "Features")]
    pub node_type: Option<String>,
    /// Read only those of its rows that this holds of
    #[arg(long, value_name = "SQL", requires = "node_table", help_heading = "Features")]
    node_where: Option<Condition>,
    /// Its column that says train, val or test
    #[arg(long, value_name = "COLUMN", requires = "node_table", help_heading = "Features")]
    split: Option<Column>,
    /// What becomes of a node without a row, and of an empty value (default: fail)
    #[arg(long, value_name = "RULE", ignore_case = true, help_heading = "Features")]
    pub missing: Option<Missing>,
    /// What becomes of a row whose id is in no edge (default: keep)
    #[arg(long, value_name = "RULE", ignore_case = true, help_heading = "Features")]
    unmatched: Option<Unmatched>,
    /// What becomes of several rows with one id (default: fail)
    #[arg(long, value_name = "RULE", ignore_case = true, help_heading = "Features")]
    repeated: Option<Repeated>,
    /// Whether a built graph's nodes keep their features, or take the table's (default: keep)
    #[arg(long, value_name = "RULE", ignore_case = true, help_heading = "Features")]
    stored: Option<Stored>,
}

impl NodeFlags {
    /// Adds its tables to some others, and sets its rules in them all.
    pub fn apply(&self, tables: &mut Vec<NodeTable>) {
        tables.extend(self.node_table.iter().map(|path| NodeTable {
            id: self.node_id.clone(),
            node_type: self.node_type.clone(),
            filter: self.node_where.clone(),
            split: self.split.clone(),
            ..NodeTable::new([path])
        }));
        for table in tables {
            table.missing = self.missing.unwrap_or(table.missing);
            table.unmatched = self.unmatched.unwrap_or(table.unmatched);
            table.repeated = self.repeated.unwrap_or(table.repeated);
            table.stored = self.stored.unwrap_or(table.stored);
        }
    }
}

#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct JobFlags {
    /// Start from a built graph, in place of any input
    #[arg(long, value_name = "DIR", help_heading = "Reading")]
    from: Option<PathBuf>,

    /// The folder to write
    #[arg(short, long, value_name = "DIR", help_heading = "Output")]
    output: Option<PathBuf>,
    /// How many parts to cut the graph into (default: 1)
    #[arg(long, value_name = "N", help_heading = "Output")]
    parts: Option<usize>,
    /// Which part each node goes to (default: range)
    #[arg(long, ignore_case = true, value_name = "RULE", help_heading = "Output")]
    partition: Option<Partition>,
    /// For locality: how many times the mean a part may hold (default: 1.03)
    #[arg(long, value_name = "RATIO", help_heading = "Output")]
    imbalance: Option<f64>,
    /// For locality: what to balance besides the nodes, with commas between
    #[arg(
        long,
        ignore_case = true,
        value_delimiter = ',',
        value_name = "WHAT",
        help_heading = "Output"
    )]
    balance: Option<Vec<Balance>>,
    /// Take each node's part from a table of id and part, or from DGL's folder of assignments
    #[arg(long, value_name = "PATH", conflicts_with = "partition", help_heading = "Output")]
    assignment: Option<PathBuf>,
    /// Which arrays to write, with commas between (default: csr)
    #[arg(long, ignore_case = true, value_delimiter = ',', help_heading = "Output")]
    layout: Option<Vec<Layout>>,
    /// Also store each edge's first input row, to join edge data later
    #[arg(long, help_heading = "Output")]
    edge_ids: bool,
    /// Replace an earlier output; a folder that holds anything else is never touched
    #[arg(long, help_heading = "Output")]
    overwrite: bool,

    #[command(flatten)]
    tables: NodeFlags,
    /// Take the encodings and classes of a built graph, and fit none anew
    #[arg(long, value_name = "DIR", help_heading = "Features")]
    fitted_from: Option<PathBuf>,
    /// Add the reverse of every edge but self loops, before duplicates merge
    #[arg(long, help_heading = "Graph")]
    undirected: bool,
    /// Leave self loops out; their nodes stay
    #[arg(long, help_heading = "Graph")]
    drop_self_loops: bool,
    /// Sources and targets are separate id spaces
    #[arg(long, help_heading = "Graph")]
    bipartite: bool,
    /// What becomes of edges with the same source and target (default: sum)
    #[arg(long, ignore_case = true, value_name = "RULE", help_heading = "Graph")]
    duplicates: Option<Duplicates>,
    /// The order of the nodes within a part (default: sorted)
    #[arg(long, ignore_case = true, help_heading = "Graph")]
    order: Option<Order>,
}

impl JobFlags {
    pub fn apply(mut self, job: &mut Job) {
        let Job { from, fitted_from, input, edges, graph, output, nodes, steps, exports, .. } = job;
        *fitted_from = self.fitted_from.or(fitted_from.take());
        *from = self.from.or(from.take());
        if from.is_some() {
            // A built graph has its parts already, so flags for them are a step.
            let parts = self.parts.take();
            let partition = self.partition.take();
            let order = self.order.take();
            let step = Repartition {
                parts,
                partition,
                order,
                layout: self.layout.take().unwrap_or_default(),
            };
            steps.splice(..0, (step != Repartition::default()).then(|| step.into()));
        }
        exports.iter_mut().for_each(|export| export.overwrite |= self.overwrite);
        self.tables.apply(nodes);
        let of_edges = edges.iter_mut().chain([input]).flat_map(|table| &mut table.features);
        for feature in
            of_edges.filter(|it| self.tables.missing == Some(Missing::Zero) && it.join.is_empty())
        {
            feature.missing.get_or_insert(Fill::Zero);
        }
        if self.partition.is_some() || self.assignment.is_some() {
            (output.partition, output.assignment) =
                (self.partition.unwrap_or_default(), self.assignment);
            // A flag that chooses another rule also sets aside the file's settings for this one.
            if output.partition != Partition::Locality {
                (output.imbalance, output.balance) = (None, Vec::new());
            }
        }
        output.imbalance = self.imbalance.or(output.imbalance);
        output.balance = self.balance.unwrap_or(std::mem::take(&mut output.balance));
        output.path = self.output.or(output.path.take());
        output.parts = self.parts.unwrap_or(output.parts);
        output.layout = self.layout.unwrap_or(std::mem::take(&mut output.layout));
        output.edge_ids |= self.edge_ids;
        output.overwrite |= self.overwrite;
        graph.undirected |= self.undirected;
        graph.drop_self_loops |= self.drop_self_loops;
        graph.bipartite |= self.bipartite;
        graph.duplicates = self.duplicates.unwrap_or(graph.duplicates);
        graph.order = self.order.unwrap_or(graph.order);
    }
}
