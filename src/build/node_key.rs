//! The key that nodes are sorted by. Its bytes order as the nodes' numbers will.
//!
//! A key is the node's part (unless parts are ranges of the order), its type (if there are several), its rank (for
//! any order but the sorted one) and its id. Numbers are big-endian, with the sign bit flipped.

use crate::graph::IdKind;
use crate::graph::{Id, IdType};
use crate::plan::{Order, Partition, Plan};

/// Which fields a job's keys have.
#[derive(Clone, Copy)]
pub struct KeyLayout {
    pub id_type: IdType,
    part_bytes: usize,
    type_bytes: usize,
    rank_bytes: usize,
}

/// The stored form of a run's `id` in a graph of `id_type`: an integer may have to become text.
pub fn stored_form<'a>(
    id: &'a [u8],
    kind: IdKind,
    id_type: IdType,
    digits: &'a mut itoa::Buffer,
) -> &'a [u8] {
    match (kind, id_type) {
        (IdKind::Natural | IdKind::Negative, IdType::String) => {
            Id::from_stored(IdType::Int64, id).text(digits)
        }
        (IdKind::Huge, IdType::String) => Id::from_stored(IdType::Uint64, id).text(digits),
        _ => id,
    }
}

impl KeyLayout {
    /// Keys without a rank, which bring each node's requests together.
    pub fn new(plan: &Plan, id_type: IdType) -> Self {
        let part_bytes = if plan.partition == Partition::Hash { size_of::<u16>() } else { 0 };
        KeyLayout {
            id_type,
            part_bytes,
            type_bytes: (plan.schema.num_node_types() > 1).into(),
            rank_bytes: 0,
        }
    }

    /// The layout with a rank, if `order` needs one.
    pub fn ranked(self, order: Order) -> Option<Self> {
        let is_sorted =
            order == Order::Sorted || (order == Order::Natural && self.id_type != IdType::String);
        (!is_sorted).then_some(KeyLayout { rank_bytes: size_of::<u64>(), ..self })
    }

    /// The layout of keys that have had a part put before them.
    pub fn placed(self) -> Self {
        KeyLayout { part_bytes: size_of::<u16>(), ..self }
    }

    /// Sets `key` to that of a node without a rank. `id` is in its stored form.
    #[inline]
    pub fn encode(self, part: u16, node_type: u8, id: &[u8], key: &mut Vec<u8>) {
        key.clear();
        if self.part_bytes > 0 {
            key.extend(part.to_be_bytes());
        }
        if self.type_bytes > 0 {
            key.push(node_type);
        }
        match self.sign_bit() {
            Some(sign) => {
                key.extend((u64::from_le(bytemuck::pod_read_unaligned(id)) ^ sign).to_be_bytes())
            }
            None => key.extend_from_slice(id),
        }
    }

    /// Sets `ranked` to an unranked `key` with `rank` put in.
    pub fn insert_rank(self, key: &[u8], rank: u64, ranked: &mut Vec<u8>) {
        let (group, id) = key.split_at(self.part_bytes + self.type_bytes);
        ranked.clear();
        [group, &rank.to_be_bytes(), id]
            .into_iter()
            .for_each(|field| ranked.extend_from_slice(field));
    }

    /// A key's part and node type. Each is 0 if the key has none.
    #[inline]
    pub fn group(self, key: &[u8]) -> (usize, usize) {
        let number =
            |bytes: &[u8]| bytes.iter().fold(0, |number, &byte| number << 8 | usize::from(byte));
        (number(&key[..self.part_bytes]), number(&key[self.part_bytes..][..self.type_bytes]))
    }

    /// The stored form of a key's id.
    #[inline]
    pub fn id<'a>(self, key: &'a [u8], integer: &'a mut [u8; 8]) -> &'a [u8] {
        let id = &key[self.part_bytes + self.type_bytes + self.rank_bytes..];
        let Some(sign) = self.sign_bit() else { return id };
        *integer = (u64::from_be(bytemuck::pod_read_unaligned(id)) ^ sign).to_le_bytes();
        integer
    }

    /// The bit to flip in an id to make it a key, if keys are integer ids and nothing else.
    pub fn sign_of_bare_integers(self) -> Option<u64> {
        self.sign_bit().filter(|_| self.part_bytes + self.type_bytes + self.rank_bytes == 0)
    }

    fn sign_bit(self) -> Option<u64> {
        match self.id_type {
            IdType::Int64 => Some(1 << 63),
            IdType::Uint64 => Some(0),
            IdType::String => None,
        }
    }
}
