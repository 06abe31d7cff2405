//! A job's types and tables.

use super::{Missing, Remembered, Repeated, Split, Stored, Subject, TRAIN_MASK, Unmatched, Vector};
use crate::Error;
use crate::formats::{FeatureFiles, Field, LABEL_NAMES};
use crate::graph::{Domain, EdgeType, Id};

/// What each of a job's tables holds. Those of edges are numbered first, then those of nodes.
#[derive(Default)]
pub struct Schema {
    /// Empty in an untyped graph, whose nodes all count as type 0.
    pub node_types: Vec<String>,
    pub edge_tables: Vec<EdgeTable>,
    pub node_tables: Vec<JoinedTable>,
    pub splits: Vec<Split>,
    pub vectors: Vec<Vector>,
    pub remembered: Remembered,
    /// How many rows of edges the graph had read before these tables.
    pub rows_before: u64,
}

pub struct EdgeTable {
    /// Its relation is `*` if a column names them. An untyped graph has none.
    pub edge_type: Option<EdgeType>,
    /// The node types of the sources and of the targets.
    pub ends: [u8; 2],
    pub features: Vec<FeatureFiles>,
}

/// A table whose rows are joined to the nodes by id.
pub struct JoinedTable {
    /// What messages call it.
    pub name: String,
    pub node_type: u8,
    pub purpose: Purpose,
    pub missing: Missing,
    pub unmatched: Unmatched,
    pub repeated: Repeated,
    pub stored: Stored,
    pub features: Vec<FeatureFiles>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Features,
    /// It lists the nodes of this mask.
    Mask(&'static str),
    /// Its one feature is each node's part.
    Assignment,
    /// It has new features for some stored nodes.
    Refresh,
}

impl JoinedTable {
    /// A table of nothing but ids, each of which is a node.
    pub fn of_ids(node_type: u8) -> JoinedTable {
        JoinedTable {
            name: "the list of nodes".into(),
            node_type,
            purpose: Purpose::Features,
            missing: Missing::Zero,
            unmatched: Unmatched::Keep,
            repeated: Repeated::First,
            stored: Stored::Keep,
            features: Vec::new(),
        }
    }

    /// The files with a column that marks the training nodes, and its place among their fields.
    pub fn training_column(&self) -> Option<(&FeatureFiles, usize)> {
        let marks = |field: &Field| {
            field.is_split()
                || field.name == Split::CHOICE
                || (field.name == TRAIN_MASK && !field.is_label)
        };
        self.features.iter().find_map(|files| Some((files, files.fields.iter().position(marks)?)))
    }

    /// The error for a row that is missing, repeated or unmatched. A table of features has a
    /// `rule` that allows it.
    pub fn mismatch(&self, problem: &'static str, id: Id, rule: &'static str) -> Error {
        let help = match self.purpose {
            Purpose::Features | Purpose::Refresh => rule,
            Purpose::Mask(_) => {
                "list nodes by their ids, each once and in one mask; flags go in a feature"
            }
            Purpose::Assignment => "give each node's part once",
        };
        Error::TableMismatch { table: self.name.clone(), problem, id: id.to_string(), help }
    }
}

impl Schema {
    /// The number of id spaces.
    pub fn num_node_types(&self) -> usize {
        self.node_types.len().max(1)
    }

    /// The node types of a table's two ends. A table of nodes has the same at both.
    pub fn ends(&self, table: usize) -> [u8; 2] {
        self.joined(table)
            .map_or_else(|| self.edge_tables[table].ends, |nodes| [nodes.node_type; 2])
    }

    /// The table of this number, if it is one of nodes.
    pub fn joined(&self, table: usize) -> Option<&JoinedTable> {
        self.node_tables.get(table.checked_sub(self.edge_tables.len())?)
    }

    /// Each table of nodes, with its number.
    pub fn all_joined(&self) -> impl Iterator<Item = (usize, &JoinedTable)> {
        (self.edge_tables.len()..).zip(&self.node_tables)
    }

    pub fn has_edge_features(&self) -> bool {
        self.edge_tables.iter().any(|table| !table.features.is_empty())
            || self.splits.iter().any(|split| split.subject.0 == Domain::Edge)
    }

    pub fn split_of(&self, subject: Subject) -> Option<&Split> {
        self.splits.iter().find(|split| split.subject == subject)
    }

    pub fn has_training_nodes(&self) -> bool {
        let marks = |table: &JoinedTable| {
            table.purpose == Purpose::Mask(TRAIN_MASK) || table.training_column().is_some()
        };
        let is_drawn = |split: &Split| {
            split.subject.0 == Domain::Node && split.is_drawn() && split.masks.train.is_some()
        };
        self.splits.iter().any(is_drawn) || self.node_tables.iter().any(marks)
    }

    /// The labels that the drawn masks of a node type go by, if it has both.
    pub fn target_for_masks(&self, node_type: u8) -> Option<&Field> {
        self.split_of((Domain::Node, node_type.into())).filter(|split| split.is_drawn())?;
        let tables = self.node_tables.iter().filter(|table| table.node_type == node_type);
        let fields = tables.flat_map(|table| &table.features).flat_map(|files| &files.fields);
        let rank = |field: &&Field| {
            LABEL_NAMES
                .iter()
                .position(|it| it.eq_ignore_ascii_case(&field.name))
                .unwrap_or(usize::MAX)
        };
        fields.filter(|field| field.is_target).min_by_key(rank)
    }

    pub fn num_tables(&self) -> usize {
        self.edge_tables.len() + self.node_tables.len()
    }

    pub fn features(&self) -> impl Iterator<Item = &FeatureFiles> {
        let edges = self.edge_tables.iter().flat_map(|table| &table.features);
        edges.chain(self.node_tables.iter().flat_map(|table| &table.features))
    }
}

/// A name that is safe in a file's name and in DGL's keys: other characters become `_`.
pub fn plain(name: &str) -> String {
    let is_plain = |letter: &char| letter.is_alphanumeric() || "_-".contains(*letter);
    let letters = name.trim().chars().take(50);
    letters.map(|letter| Some(letter).filter(is_plain).unwrap_or('_')).collect()
}

pub fn is_plain(name: &str) -> bool {
    !name.is_empty() && plain(name) == name
}
