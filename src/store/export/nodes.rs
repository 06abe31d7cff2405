//! The nodes of one type as a Parquet table, with their ids, their numbers and their features.

use std::io::Write;
use std::path::Path;

use super::features::FeatureColumns;
use crate::Result;
use crate::formats::parse_integer;
use crate::graph::{Domain, Id, IdKind, IdType, id_type};
use crate::store::{
    ColumnType, Graph, NODES_FILE, Numbering, REMOVED, TableWriter, push_stored_form,
};

pub fn write(graph: &Graph, node_type: usize, out: impl Write + Send, path: &Path) -> Result<()> {
    let manifest = &graph.manifest;
    let own = || manifest.features.iter().filter(|it| it.covers(Domain::Node, node_type));
    let features = FeatureColumns::new(own().filter(|it| it.name != REMOVED));
    let removed = own().find(|it| it.name == REMOVED);
    let read = Vec::from_iter(own().map(|it| &it.file[..]).chain([NODES_FILE]));
    graph.read_intact(&read, || {
        let id_type = graph.own_id_type(node_type)?;
        let mut columns = vec![("id", id_type.into()).into(), ("node", ColumnType::Int64).into()];
        features.declare(&mut columns);
        let mut table = TableWriter::new(out, path, columns)?;
        let numbering = Numbering::new(manifest);
        let blocks = numbering.blocks().iter().filter(|block| block.node_type == node_type);
        let mut numbers = blocks.flat_map(|block| block.numbers.clone());
        let mut stored = Vec::new();
        for part in &manifest.parts {
            let sizes = part.type_sizes();
            let mut rows = features.open(graph, part, &sizes)?;
            let mut removed =
                removed.map(|it| graph.feature(part, it, sizes[node_type], 0)).transpose()?;
            graph.for_each_id_of_type(part, node_type, |id| {
                let number = numbers.next().expect("each row has a number");
                if removed.as_mut().map_or(Ok(0), |flags| flags.word())? != 0 {
                    return rows.next(node_type, None::<&mut TableWriter>);
                }
                stored.clear();
                push_stored_form(Id::from_stored(manifest.id_type, id), id_type, &mut stored);
                table.push(&stored)?;
                table.push(&number.to_le_bytes())?;
                rows.next(node_type, Some(&mut table))
            })?;
        }
        table.finish().map(drop)
    })
}

impl Graph {
    /// The type that the ids of one type would have if the graph had no other nodes.
    pub(crate) fn own_id_type(&self, node_type: usize) -> Result<IdType> {
        let manifest = &self.manifest;
        if manifest.id_type != IdType::String {
            return Ok(manifest.id_type);
        }
        let mut kinds = Vec::new();
        for part in &manifest.parts {
            self.for_each_id_of_type(part, node_type, |id| {
                IdKind::note(parse_integer(id), &mut kinds);
                Ok(())
            })?;
        }
        Ok(id_type(&kinds))
    }
}
