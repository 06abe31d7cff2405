//! Puts nodes in order of their ids, by which every tie is broken: numbers would depend on the parts.

use super::{Whole, halves, pair};
use crate::Result;
use crate::graph::Id;
use crate::memory::{Paged, Spool};
use crate::runtime::{Runtime, Unsorted};

impl Whole<'_> {
    /// The place of each of our nodes among all: by id, and then by type.
    pub fn ranks(&self, runtime: &mut Runtime) -> Result<Paged<u32>> {
        let mut ranks = self.memory.stream(self.len, 0)?;
        if self.is_in_id_order(runtime)? {
            (0..self.len).for_each(|place| ranks.set(place, self.node(place)));
            return Ok(ranks);
        }
        let mut unsorted = Unsorted::new(runtime);
        self.for_each_key(|node, key| unsorted.push(key, node))?;
        let mut nodes = runtime.writer();
        runtime.shuffle(unsorted)?.for_each(|_, node: u32| nodes.push(node))?;
        let nodes = nodes.finish()?;
        let mut rank = runtime.enumerate(nodes.len())?.ours.start as u32;
        let ranked = runtime.route(|outbox| {
            nodes.for_each(|node| {
                rank += 1;
                self.post(outbox, pair(node, rank - 1))
            })
        })?;
        self.store(runtime, ranked, ranks)
    }

    /// The node of each of the ranks that are the numbers of our nodes.
    pub fn invert(&self, runtime: &mut Runtime, ranks: &mut Paged<u32>) -> Result<Paged<u32>> {
        let ranked = runtime.route(|outbox| {
            (0..self.len)
                .try_for_each(|place| self.post(outbox, pair(ranks.get(place), self.node(place))))
        })?;
        self.store(runtime, ranked, self.per_node(0)?)
    }

    /// Gives each node among the `values` what its message has.
    pub fn store(
        &self,
        runtime: &Runtime,
        messages: Spool<u64>,
        mut values: Paged<u32>,
    ) -> Result<Paged<u32>> {
        self.read(runtime, messages, values.is_resident(), |place, message| {
            values.set(place, halves(message).1);
            Ok(())
        })?;
        Ok(values)
    }

    fn is_in_id_order(&self, runtime: &mut Runtime) -> Result<bool> {
        let mut first = None;
        let mut last = Vec::new();
        let mut ascends = true;
        self.for_each_key(|_, key| {
            first.get_or_insert_with(|| key.to_vec());
            ascends &= *last < *key;
            key.clone_into(&mut last);
            Ok(())
        })?;
        let all = runtime.gather(&(ascends, first.map(|first| [first, last])))?;
        Ok(all.iter().all(|it| it.0) && all.iter().flat_map(|it| &it.1).flatten().is_sorted())
    }

    /// Visits each of our nodes with bytes that sort as it does.
    fn for_each_key(&self, mut visit: impl FnMut(u32, &[u8]) -> Result<()>) -> Result<()> {
        let id_type = self.graph.manifest.id_type;
        let mut key = Vec::new();
        self.graph.for_each_node(|node, node_type, id| {
            key.clear();
            match Id::from_stored(id_type, id) {
                Id::Signed(id) => key.extend((id ^ i64::MIN).to_be_bytes()),
                Id::Unsigned(id) => key.extend(id.to_be_bytes()),
                Id::Text(text) => key.extend_from_slice(text),
            }
            key.extend([0, node_type as u8]);
            visit(node as u32, &key)
        })
    }
}
