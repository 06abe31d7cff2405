//! Rechecks every checksum and invariant of a stored graph.

use std::hash::BuildHasher;
use std::path::Path;

use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::{Arrays, Graph, NODES_FILE, Numbering, Part, StoredFile, checksum_blocks};
use crate::error::IoContext;
use crate::graph::{Direction, Domain, Id};
use crate::job::{Duplicates, Order, Partition};
use crate::ops::hash_id;
use crate::{Error, Result};

impl Graph {
    /// Reads the whole graph, and returns the first thing that is not as it was written.
    pub fn verify(&self) -> Result<()> {
        for (name, file) in &self.manifest.files {
            self.verify_checksums(&self.folder.join(name), file)?;
        }
        // A sum of hashes does not depend on the edges' order, so CSR and CSC must give the same.
        let mut digests = vec![0u64; self.directions().len()];
        let (numbering, mut by_type) =
            (Numbering::new(&self.manifest), vec![0; self.manifest.edge_types.len()]);
        for (index, part) in self.manifest.parts.iter().enumerate() {
            self.verify_file(part, NODES_FILE)?;
            self.verify_ids(index, part, &numbering)?;
            for (digest, direction) in digests.iter_mut().zip(self.directions()) {
                for (array, _) in Arrays::of(&self.manifest, direction).with_lengths(0, 0) {
                    self.verify_file(part, array.file)?;
                }
                *digest = digest.wrapping_add(self.verify_edges(part, direction, &numbering)?);
            }
            let counts = self.count_types(part, part.num_edges)?;
            self.verify_features(part, &counts)?;
            by_type.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        }
        if by_type != self.manifest.edges_by_type {
            Err(Error::damaged(&self.folder, "its edges are not of the types that it counts"))
        } else if digests.first() == digests.last() {
            Ok(())
        } else {
            Err(Error::damaged(&self.folder, "its out-edges and in-edges differ"))
        }
    }

    pub(crate) fn verify_file(&self, part: &Part, name: &str) -> Result<()> {
        let path = self.folder.join(&part.path).join(name);
        let file = part
            .files
            .get(name)
            .ok_or_else(|| Error::damaged(&path, "the manifest does not list it"))?;
        self.verify_checksums(&path, file)
    }

    pub(crate) fn verify_checksums(&self, path: &Path, file: &StoredFile) -> Result<()> {
        let (bytes, block_bytes) =
            (path.metadata().cannot("read", path)?.len(), self.manifest.checksum_block_bytes);
        if bytes != file.bytes {
            return Err(Error::damaged(path, format!("it has {bytes} bytes, not {}", file.bytes)));
        }
        let found = checksum_blocks(path, block_bytes, 0..bytes.div_ceil(block_bytes))?;
        match (0..found.len().max(file.xxh3.len()))
            .find(|&block| found.get(block) != file.xxh3.get(block))
        {
            Some(block) => {
                Err(Error::damaged(path, format!("block {block} does not match its checksum")))
            }
            None => Ok(()),
        }
    }

    /// The ids are as many as the rows, in the right part and, if they should be, in order within
    /// each range and type.
    fn verify_ids(&self, index: usize, part: &Part, numbering: &Numbering) -> Result<()> {
        let (path, manifest) = (self.folder.join(&part.path).join(NODES_FILE), &self.manifest);
        let (mut row, mut previous) = (0, Vec::new());
        let blocks = numbering.blocks();
        let [first, end] = [index, index + 1].map(|at| blocks.partition_point(|of| of.part < at));
        let first_rows: Vec<_> = blocks[first..end].iter().map(|block| block.first_row).collect();
        self.for_each_id(part, |stored| {
            if manifest.options.partition == Partition::Hash
                && hash_id(stored) % manifest.parts.len() as u64 != index as u64
            {
                return Err(Error::damaged(
                    &path,
                    format!(
                        "{} belongs in another part",
                        Id::from_stored(manifest.id_type, stored)
                    ),
                ));
            }
            if manifest.options.order == Order::Sorted
                && first_rows.binary_search(&row).is_err()
                && Id::from_stored(manifest.id_type, &previous)
                    >= Id::from_stored(manifest.id_type, stored)
            {
                return Err(Error::damaged(&path, format!("row {row} is out of order")));
            }
            stored.clone_into(&mut previous);
            row += 1;
            Ok(())
        })
    }

    /// Each array has a row for each node or edge of its types.
    fn verify_features(&self, part: &Part, edges_by_type: &[u64]) -> Result<()> {
        let nodes_by_type = part.type_sizes();
        for feature in &self.manifest.features {
            let counts =
                if feature.domain == Domain::Node { &nodes_by_type } else { edges_by_type };
            self.verify_file(part, &feature.file)?;
            self.feature(part, feature, feature.rows_among(counts), 0)?;
        }
        Ok(())
    }

    /// Each row ascends and obeys the options. Returns the sum of the edges' hashes.
    fn verify_edges(
        &self,
        part: &Part,
        direction: Direction,
        numbering: &Numbering,
    ) -> Result<u64> {
        let options = &self.manifest.options;
        let path =
            self.folder.join(&part.path).join(Arrays::of(&self.manifest, direction).indices.file);
        let types = 0..self.manifest.edge_types.len().max(1);
        let ends: Vec<_> = types.map(|index| self.manifest.ends_of(index)).collect();
        let (mut previous, mut digest) = (None, 0u64);
        self.for_each_edge_of(part, direction, |edge| {
            let [row, col] = direction.orient([edge.src, edge.dst]);
            let (key, types) = (
                (col, edge.edge_type),
                [edge.src, edge.dst].map(|end| numbering.block(end).node_type),
            );
            let problem = match previous.replace((row, key)) {
                Some((same, earlier)) if same == row && earlier > key => "is not sorted",
                _ if types != ends[edge.edge_type] => "has an edge that its type does not allow",
                Some(same) if same == (row, key) && options.duplicates != Duplicates::Keep => {
                    "has a duplicate"
                }
                _ if row == col && options.drop_self_loops => "has a self loop",
                _ if edge.id.is_some_and(|id| id >= self.manifest.accounting.rows_read) => {
                    "has an edge id beyond the input"
                }
                _ => {
                    digest = digest.wrapping_add(Xxh3DefaultBuilder::new().hash_one(edge));
                    return Ok(());
                }
            };
            Err(Error::damaged(&path, format!("the row of node {row} {problem}")))
        })?;
        Ok(digest)
    }
}
