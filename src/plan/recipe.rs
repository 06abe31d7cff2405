//! What to build from files: a job without its steps and exports.

use super::{Earlier, GraphOptions, MAX_PARTS, Masks, NodeTable, Output, Partition};
use crate::formats::Input;
use crate::{Error, Result, multilevel};

/// Most of its fields are those of a job file.
#[derive(Default, Clone, PartialEq)]
pub struct Recipe {
    pub input: Input,
    pub edges: Vec<Input>,
    pub nodes: Vec<NodeTable>,
    pub masks: Vec<Masks>,
    pub graph: GraphOptions,
    pub output: Output,
    /// The types are not settled, so the headers of its files may declare some.
    pub takes_declared_types: bool,
    /// Its tables are all of nodes, which it adds to a stored graph.
    pub has_no_edges: bool,
    /// The features of a stored graph whose encodings it takes, if it fits none itself.
    pub earlier: Option<Vec<Earlier>>,
}

impl Recipe {
    /// Each table of edges, with the defaults filled in.
    pub fn edge_inputs(&self) -> Vec<Input> {
        let with_defaults = |edges: &Input| {
            let mut input = self.input.clone();
            input.overlay(edges.clone());
            input
        };
        if self.has_no_edges {
            Vec::new()
        } else if self.edges.is_empty() {
            vec![self.input.clone()]
        } else {
            self.edges.iter().map(with_defaults).collect()
        }
    }

    /// Checks what needs no file to be opened.
    pub fn check(&self) -> Result<()> {
        if !self.input.paths.is_empty() && !self.edges.is_empty() {
            return Err(Error::invalid(
                "the job has edges both under [input] and in [[edges]]",
                "give every file of edges an [[edges]] table with its type",
            ));
        } else if self.edge_inputs().iter().any(|input| input.paths.is_empty()) {
            return Err(Error::invalid(
                "the job has no input",
                "name a file, or set `paths` under [input]",
            ));
        }
        if !(1..=MAX_PARTS).contains(&self.output.parts) {
            let problem = format!("a graph cannot have {} parts", self.output.parts);
            return Err(Error::invalid(problem, format!("choose from 1 to {MAX_PARTS}")));
        }
        if self.output.layout.is_empty() {
            return Err(Error::invalid("the layout is empty", "choose any of csr, coo and csc"));
        }
        if self.output.assignment.is_some() && self.output.partition != Partition::default() {
            return Err(Error::invalid(
                "the job has both an assignment and a partition rule",
                "leave one of them out",
            ));
        } else if self.output.partition == Partition::Assignment {
            return Err(Error::invalid(
                "the assignment is no rule to choose",
                "set `assignment` to its path",
            ));
        }
        self.check_locality()
    }

    fn check_locality(&self) -> Result<()> {
        let Output { parts, partition, imbalance, ref balance, .. } = self.output;
        let (problem, help) = match imbalance {
            _ if partition != Partition::Locality
                && (imbalance.is_some() || !balance.is_empty()) =>
            {
                (
                    "`imbalance` and `balance` apply only to the locality rule".into(),
                    "pass `--partition locality`, or leave them out".into(),
                )
            }
            Some(ratio) if !(1.0..=2.0).contains(&ratio) => (
                format!("an imbalance of {ratio} is not from 1 to 2"),
                "give the largest part over the mean, such as 1.03".into(),
            ),
            _ if partition == Partition::Locality && parts > multilevel::MAX_PARTS => (
                format!("the locality rule cannot make {parts} parts"),
                format!("choose up to {}, or another rule", multilevel::MAX_PARTS),
            ),
            _ => return Ok(()),
        };
        Err(Error::Invalid { problem, help })
    }
}
