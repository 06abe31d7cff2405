//! Looks up a node's original id by its number.
//!
//! The table lives in mapped temporary files, so the system pages it out when memory is short.

use std::io::{BufWriter, Write};
use std::path::Path;

use memmap2::Mmap;

use super::{Graph, NODES_FILE, Numbering};
use crate::Result;
use crate::error::IoContext;
use crate::graph::{Id, IdType};

/// The ids of all of a graph's nodes.
pub struct IdMap {
    id_type: IdType,
    /// The stored forms, part after part.
    ids: Mmap,
    /// Where each text id starts in `ids`, and where the last ends.
    offsets: Mmap,
    numbering: Numbering,
}

impl IdMap {
    pub fn new(graph: &Graph) -> Result<IdMap> {
        IdMap::in_folder(graph, &std::env::temp_dir())
    }

    /// With its temporary files in `folder`.
    pub fn in_folder(graph: &Graph, folder: &Path) -> Result<IdMap> {
        let id_type = graph.manifest.id_type;
        let temporary =
            || tempfile::tempfile_in(folder).map(BufWriter::new).cannot("write in", folder);
        let (mut ids, mut offsets, mut bytes) = (temporary()?, temporary()?, 0u64);
        offsets.write_all(&bytes.to_ne_bytes()).cannot("write in", folder)?;
        for part in &graph.manifest.parts {
            graph.verify_file(part, NODES_FILE)?;
            graph.for_each_id(part, |id| {
                bytes += id.len() as u64;
                if id_type == IdType::String {
                    offsets.write_all(&bytes.to_ne_bytes()).cannot("write in", folder)?;
                }
                ids.write_all(id).cannot("write in", folder)
            })?;
        }
        let map = |file: BufWriter<_>| {
            // SAFETY: the file has no name, so nothing else can change it.
            file.into_inner()
                .map_err(Into::into)
                .and_then(|file| unsafe { Mmap::map(&file) })
                .cannot("write in", folder)
        };
        Ok(IdMap {
            id_type,
            ids: map(ids)?,
            offsets: map(offsets)?,
            numbering: Numbering::new(&graph.manifest),
        })
    }

    pub fn numbering(&self) -> &Numbering {
        &self.numbering
    }

    /// The id of node `number`, which must exist.
    pub fn get(&self, number: u64) -> Id<'_> {
        Id::from_stored(self.id_type, self.stored(number))
    }

    /// Its stored form.
    pub fn stored(&self, number: u64) -> &[u8] {
        let at = self.numbering.place(number) as usize;
        let offsets: &[u64] = bytemuck::cast_slice(&self.offsets);
        let span = if self.id_type == IdType::String {
            offsets[at] as usize..offsets[at + 1] as usize
        } else {
            at * 8..at * 8 + 8
        };
        &self.ids[span]
    }
}
