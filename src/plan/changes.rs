//! Changes to a stored graph, as the user writes them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::file::Origin;
use super::{Masks, Missing, NodeTable, Nodes, Variables};
use crate::Result;
use crate::formats::{Input, any_case, is_pipe};

/// What an update does to a graph: the contents of a changes file. With the graph, it alone decides
/// the bytes of the next generation.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Changes {
    /// A name for the update. One whose key the graph holds already does nothing.
    pub key: Option<String>,
    /// Edges to take out, whatever their weights: a table for each edge type. They go first. One with
    /// a `where` and no files stands for the stored edges of whose features that holds.
    pub remove: Vec<Input>,
    /// Nodes to take out, with their edges. The others keep their numbers.
    #[serde(rename = "remove-nodes")]
    pub remove_nodes: Vec<Nodes>,
    /// Edges to merge in, under the graph's rule for duplicates: a table for each edge type.
    pub add: Vec<Input>,
    /// The features of the new nodes. A stored node keeps its own, unless a table says otherwise.
    pub nodes: Vec<NodeTable>,
    /// Which of the new nodes are for training, validation and testing.
    pub masks: Vec<Masks>,
    /// The parts of the new nodes, as [`Output::assignment`](super::Output::assignment) has them.
    pub assignment: Option<PathBuf>,
    /// What becomes of a new node or edge that is given no value for a feature.
    #[serde(deserialize_with = "any_case")]
    pub missing: Missing,
    #[serde(skip)]
    pub(crate) origin: Origin,
}

impl Changes {
    /// Reads a changes file. The paths in it are relative to it.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Changes> {
        Changes::from_file_with(path, &Variables::new())
    }

    /// The same, with a value for each `${NAME}` in it.
    pub fn from_file_with(path: impl AsRef<Path>, variables: &Variables) -> Result<Changes> {
        let origin = Origin::read(path.as_ref())?.filled(variables)?;
        let mut changes = Changes { origin: origin.clone(), ..origin.parse()? };
        origin.anchor(changes.paths_mut());
        Ok(changes)
    }

    /// Every path that it names.
    pub(crate) fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let edges = self.remove.iter_mut().chain(&mut self.add).flat_map(Input::paths_mut);
        edges
            .chain(self.nodes.iter_mut().flat_map(NodeTable::paths_mut))
            .chain(self.masks.iter_mut().flat_map(Masks::paths_mut))
            .chain(self.remove_nodes.iter_mut().flat_map(|nodes| &mut nodes.paths))
            .chain(&mut self.assignment)
    }

    /// The inputs that can be read only once.
    pub(crate) fn pipes(&self) -> Vec<PathBuf> {
        self.clone().paths_mut().filter(|path| is_pipe(path)).map(|path| path.clone()).collect()
    }
}
