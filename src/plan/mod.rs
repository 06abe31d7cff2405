//! What to build and where: options as the user writes them, and the checked [`Plan`].

mod assignment;
mod changes;
mod config;
mod earlier;
mod export;
pub mod file;
mod masks;
mod nodes;
mod options;
pub mod outline;
mod recipe;
mod remembered;
mod schema;
mod schema_features;
mod schema_tables;
mod split;
mod tables;
mod variables;

use std::collections::BTreeSet;

use crate::formats::{Appetite, ListedFile, Measure, Sources};
use crate::graph::{EdgeType, Merge, WeightType};
use crate::{Error, Result};

pub use self::assignment::ASSIGNMENT_FILE;
pub use self::changes::Changes;
pub use self::config::{Config, DeviceChoice};
pub use self::earlier::Earlier;
pub use self::export::{Export, ExportFormat, INPUT_ROW};
pub use self::masks::{MASKS, Masks, Selection, TRAIN_MASK};
pub use self::nodes::Nodes;
pub use self::options::{
    Balance, Duplicates, GraphOptions, Layout, MAX_PARTS, Order, Output, Partition,
};
pub use self::recipe::Recipe;
pub use self::remembered::{ReadMasks, ReadTable, Remembered};
pub use self::schema::{EdgeTable, JoinedTable, Purpose, Schema, is_plain, plain};
pub use self::schema_features::Vector;
pub use self::split::{Split, Subject};
pub use self::tables::{Missing, NodeTable, Repeated, Stored, Unmatched};
pub use self::variables::Variables;
pub use crate::formats::Intake;

/// What stands for the weights among the edge features.
pub const WEIGHT: &str = "weight";

const DEFAULT_IMBALANCE: f64 = 1.03;

/// What to compute. Making one reads the start of each input, and nothing else.
pub struct Plan {
    pub sources: Sources,
    pub schema: Schema,
    pub graph: GraphOptions,

    pub parts: usize,
    pub partition: Partition,
    pub imbalance: f64,
    /// In a fixed order, and without repeats.
    pub balance: Vec<Balance>,
    /// In a fixed order, and without repeats.
    pub layout: Vec<Layout>,
    pub edge_ids: bool,
    /// The type of the stored weights, if there are any.
    pub weight_type: Option<WeightType>,
    pub merge: Merge,
    /// The one table that the first-seen order goes by, if not by all.
    pub first_seen_in: Option<usize>,
}

impl Duplicates {
    /// How it merges weights of this type.
    pub(crate) fn merge(self, weight_type: Option<WeightType>) -> Merge {
        match (self, weight_type.map(WeightType::number)) {
            (Duplicates::Count, _) => Merge::Count,
            (Duplicates::Keep, _) => Merge::Keep,
            (Duplicates::First, _) | (_, None) => Merge::First,
            (Duplicates::Last, _) => Merge::Last,
            (Duplicates::Sum, Some(number)) => Merge::Sum(number),
            (Duplicates::Min, Some(number)) => Merge::Min(number),
            (Duplicates::Max, Some(number)) => Merge::Max(number),
        }
    }
}

impl Plan {
    pub fn new(recipe: &Recipe, intake: Intake) -> Result<Plan> {
        Plan::with_node_types(recipe, intake, &[])
    }

    /// A plan that numbers its first node types as a stored graph does.
    pub fn with_node_types(recipe: &Recipe, intake: Intake, known: &[String]) -> Result<Plan> {
        recipe.check()?;
        let (schema, sources) = Schema::open(recipe, intake, known)?;
        let counts = recipe.graph.duplicates == Duplicates::Count;
        let weight_type = if counts { Some(WeightType::I64) } else { sources.weight_type() };
        let merge = recipe.graph.duplicates.merge(weight_type);
        let mut layout = recipe.output.layout.clone();
        layout.sort();
        layout.dedup();
        let balance = Vec::from_iter(BTreeSet::from_iter(recipe.output.balance.iter().copied()));
        if balance.contains(&Balance::Train) && !schema.has_training_nodes() {
            return Err(Error::invalid(
                "the job balances training nodes, but has none",
                "give it [[masks]] with `train`, or a node table with a `split` or a `train_mask` column; shares of `time` cannot be balanced",
            ));
        }
        let parts = recipe.output.parts;
        let partition = recipe
            .output
            .assignment
            .as_ref()
            .map_or(recipe.output.partition, |_| Partition::Assignment);
        // Features find their edges by these.
        let edge_ids = recipe.output.edge_ids || schema.has_edge_features();
        Ok(Plan {
            sources,
            schema,
            graph: recipe.graph.clone(),
            parts,
            partition,
            imbalance: recipe.output.imbalance.unwrap_or(DEFAULT_IMBALANCE),
            balance,
            layout,
            edge_ids,
            weight_type,
            merge,
            first_seen_in: None,
        })
    }

    /// A plan with every default, for tables that no job describes.
    pub fn bare(schema: Schema, sources: Sources) -> Plan {
        let Output { parts, partition, balance, layout, edge_ids, .. } = Output::default();
        Plan {
            sources,
            schema,
            graph: GraphOptions::default(),

            parts,
            partition,
            imbalance: DEFAULT_IMBALANCE,
            balance,
            layout,
            edge_ids,
            weight_type: None,
            merge: Merge::First,
            first_seen_in: None,
        }
    }

    /// Every file that the job reads.
    pub fn stored_files(&self) -> impl Iterator<Item = &ListedFile> {
        let features = self.schema.features().flat_map(|files| files.stored_files());
        self.sources.stored_files().chain(features).filter(|file| file.frame.is_none())
    }

    /// What reading them takes.
    pub fn appetite(&self, measure: Measure) -> Result<Appetite> {
        let mut features = self.schema.features().map(|files| files.appetite(measure));
        features.try_fold(self.sources.appetite(measure)?, |most, next| Ok(most.or(next?)))
    }

    /// Whether a column names edge types, so that their number shows only when it has been read.
    pub fn has_open_types(&self) -> bool {
        let mut types = self.schema.edge_tables.iter().filter_map(|table| table.edge_type.as_ref());
        types.any(EdgeType::is_pattern)
    }

    /// Whether the input's weights travel with the edges.
    pub fn carries_weights(&self) -> bool {
        self.weight_type.is_some() && self.merge != Merge::Count
    }

    /// Whether some feature needs the rows of all of an edge's duplicates.
    pub fn aggregates(&self) -> bool {
        self.merge != Merge::Keep && self.schema.features().any(|files| files.aggregates())
    }

    /// How many 8-byte columns an edge travels in.
    pub fn edge_columns(&self) -> usize {
        1 + usize::from(self.carries_weights()) + usize::from(self.edge_ids)
    }
}
