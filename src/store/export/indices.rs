//! A graph's nodes as the rows and columns of a matrix, which must count from 0 without gaps.
//!
//! Ids that do so are kept, and ids from 1 go down by one, so such a matrix does not depend on the
//! order or the parts. Otherwise a node's index is its number, and in a bipartite graph sources and
//! targets each count from 0.

use super::is_plain_bipartite;
use crate::graph::Id;
use crate::store::graph::Edge;
use crate::store::id_map::IdMap;
use crate::store::{Graph, Manifest, Numbering};
use crate::{Error, Result};

pub struct Indices {
    /// The numbers of rows and of columns.
    pub shape: [u64; 2],
    /// The id whose index is 0, if the indices follow the ids.
    pub first_id: Option<i64>,
    /// Whether the rows are the sources alone, and the columns the targets.
    pub rectangular: bool,
    ids: IdMap,
    numbering: Numbering,
}

impl Indices {
    pub fn new(graph: &Graph) -> Result<Indices> {
        let manifest = &graph.manifest;
        if manifest.edge_types.len() > 1 && !is_plain_bipartite(manifest) {
            let problem =
                format!("a matrix cannot tell {} edge types apart", manifest.edge_types.len());
            return Err(Error::invalid(problem, "export to parquet"));
        }
        // Reversed edges lead from targets to sources, and only a square matrix has room for those.
        let (numbering, ends) = (Numbering::new(manifest), manifest.ends_of(0));
        let rectangular = manifest.edge_types.len() == 1 && ends[0] != ends[1];
        let shape = ends
            .map(|end| if rectangular { numbering.type_sizes[end] } else { manifest.num_nodes });
        let ids = IdMap::new(graph)?;
        let first_id = first_of_gapless_ids(&ids, manifest);
        Ok(Indices { shape, first_id, rectangular, ids, numbering })
    }

    /// The row and the column of `edge`.
    pub fn of(&self, edge: Edge) -> [u64; 2] {
        [edge.src, edge.dst].map(|number| match self.first_id {
            Some(first) if let Id::Signed(id) = self.ids.get(number) => {
                (id - first).cast_unsigned()
            }
            _ if self.rectangular => self.numbering.place_in_type(number),
            _ => number,
        })
    }
}

/// 0 or 1, if the ids are the integers from there on. Those of one id space are distinct, so it is
/// enough that all lie in the range.
fn first_of_gapless_ids(ids: &IdMap, manifest: &Manifest) -> Option<i64> {
    let nodes = manifest.num_nodes;
    let start_at = |&first: &i64| {
        let range = first..first.saturating_add_unsigned(nodes);
        (0..nodes).all(|number| matches!(ids.get(number), Id::Signed(id) if range.contains(&id)))
    };
    (manifest.node_types.len() <= 1).then(|| [1, 0].into_iter().find(start_at))?
}
