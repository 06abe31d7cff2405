//! Numbers the nodes of each type from 0, in order of their numbers in the graph, as trainers do.

use super::{Manifest, Numbering};

/// Translates between the two.
pub struct TypeNumbers {
    by_number: Vec<Stretch>,
    /// For each type, ascending.
    by_type: Vec<Vec<Stretch>>,
}

/// A node; or the first of some that follow each other in every way.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub number: u64,
    pub node_type: usize,
    pub in_type: u64,
    /// Where its features are.
    pub part: usize,
    pub row: u64,
    len: u64,
}

impl TypeNumbers {
    pub fn new(manifest: &Manifest) -> TypeNumbers {
        let numbering = Numbering::new(manifest);
        let mut blocks = Vec::from_iter(numbering.blocks());
        blocks.sort_unstable_by_key(|block| block.numbers.start);
        let mut by_type = vec![Vec::<Stretch>::new(); numbering.type_sizes.len()];
        let mut by_number = Vec::new();
        for block in blocks {
            let earlier = &mut by_type[block.node_type];
            earlier.push(Stretch {
                number: block.numbers.start,
                node_type: block.node_type,
                in_type: earlier.last().map_or(0, |last| last.in_type + last.len),
                part: block.part,
                row: block.before_in_type - numbering.before_in_type(block.part, block.node_type),
                len: block.numbers.end - block.numbers.start,
            });
            by_number.extend(earlier.last());
        }
        TypeNumbers { by_number, by_type }
    }

    /// For so many `nodes` as if they had one type, and no features.
    pub fn merged(nodes: u64) -> TypeNumbers {
        let all =
            vec![Stretch { number: 0, node_type: 0, in_type: 0, part: 0, row: 0, len: nodes }];
        TypeNumbers { by_number: all.clone(), by_type: vec![all] }
    }

    pub fn num_types(&self) -> usize {
        self.by_type.len()
    }

    /// The type of the node with this number in the graph, if there is one, and its number in that.
    #[inline(always)]
    pub fn within_type(&self, number: u64) -> Option<(usize, u64)> {
        if self.by_type.len() == 1 {
            return self
                .by_number
                .last()
                .filter(|it| number < it.number + it.len)
                .map(|_| (0, number));
        }
        find(&self.by_number, number, |it| it.number).map(|it| (it.node_type, it.in_type))
    }

    /// The node with this number among those of a type.
    #[inline(always)]
    pub fn in_type(&self, node_type: usize, in_type: u64) -> Option<Stretch> {
        find(self.by_type.get(node_type)?, in_type, |it| it.in_type)
    }
}

#[inline(always)]
fn find(all: &[Stretch], wanted: u64, key: impl Fn(&Stretch) -> u64) -> Option<Stretch> {
    let first = all[..all.partition_point(|it| key(it) <= wanted)].last()?;
    let ahead = wanted - key(first);
    (ahead < first.len).then(|| Stretch {
        number: first.number + ahead,
        in_type: first.in_type + ahead,
        row: first.row + ahead,
        ..*first
    })
}
