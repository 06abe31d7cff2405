//! Draws some of one node's edges, without looking at the others.

use std::collections::HashMap;
use std::ops::Range;

use super::Draw;
use super::column::Column;
use super::index::partition_point;
use crate::Result;
use crate::ops::mix;
use crate::ops::random::{below, bits, unit};

/// Up to so many picks are checked against each other by a scan.
const FEW: u64 = 32;
/// How often one pick with replacement is tried, if it keeps finding barred edges.
const ATTEMPTS: u64 = 64;

/// Says whether the edge at a position may be drawn.
pub type Admit<'a> = Option<&'a dyn Fn(u64) -> Result<bool>>;

pub struct Urn<'a> {
    how: &'a Draw,
    sums: Option<&'a Column>,
    stream: u64,
    count: u64,
    /// What a shuffle that is never written out has moved to each position.
    moved: HashMap<u64, u64>,
    /// The edges that are out of a weighted urn, ascending: each with the sum before it, and its weight.
    taken: Vec<(u64, f64, f64)>,
}

impl<'a> Urn<'a> {
    pub fn new(how: &'a Draw, sums: Option<&'a Column>, stream: [u64; 3]) -> Urn<'a> {
        let stream = stream.into_iter().fold(0, |stream, word| bits(word, stream));
        Urn { how, sums, stream, count: 0, moved: HashMap::new(), taken: Vec::new() }
    }

    /// The most that [`Urn::draw`] gives.
    pub fn most(&self, edges: &Range<u64>, fanout: i64) -> u64 {
        let len = edges.end.saturating_sub(edges.start);
        match u64::try_from(fanout) {
            Ok(fanout) if self.how.replace && !self.how.latest && len > 0 => fanout,
            Ok(fanout) => fanout.min(len),
            Err(_) => len,
        }
    }

    /// Sets `picks` to some positions among a node's first `edges` of one type.
    pub fn draw(
        &mut self,
        edges: Range<u64>,
        fanout: i64,
        admit: Admit,
        picks: &mut Vec<u64>,
    ) -> Result<()> {
        let count = self.most(&edges, fanout);
        let len = edges.end.saturating_sub(edges.start);
        picks.clear();
        if fanout < 0 || self.how.latest || (count == len && !self.how.replace) {
            keep(edges.rev().map(Ok), count, admit, picks)?;
            picks.reverse();
            return Ok(());
        }
        self.taken.clear();
        match (self.how.replace, self.sums) {
            (true, None) => {
                let draws =
                    (0..count * ATTEMPTS).map(|_| Ok(edges.start + below(self.next(), len)));
                keep(draws, count, admit, picks)
            }
            (true, Some(sums)) => keep(
                (0..count * ATTEMPTS).map(|_| self.by_weight(sums, &edges)),
                count,
                admit,
                picks,
            ),
            (false, Some(sums)) => {
                keep((0..len).map(|_| self.take_by_weight(sums, &edges)), count, admit, picks)
            }
            (false, None) if count <= FEW && admit.is_none() => {
                // Floyd's algorithm.
                for last in edges.end - count..edges.end {
                    let pick = edges.start + below(self.next(), last - edges.start + 1);
                    picks.push(if picks.contains(&pick) { last } else { pick });
                }
                Ok(())
            }
            (false, None) => {
                self.moved.clear();
                let end = edges.end;
                keep(edges.map(|first| Ok(self.shuffle_in(first..end))), count, admit, picks)
            }
        }
    }

    #[inline]
    fn next(&mut self) -> u64 {
        self.count += 1;
        mix(mix(self.count, 0) ^ self.stream, 0)
    }

    /// One step of Fisher and Yates's shuffle, on the positions that are `left`.
    fn shuffle_in(&mut self, left: Range<u64>) -> u64 {
        let chosen = left.start + below(self.next(), left.end - left.start);
        let first = self.moved.get(&left.start).copied().unwrap_or(left.start);
        self.moved.insert(chosen, first).unwrap_or(chosen)
    }

    /// One of the `edges` that are not taken, in proportion to its weight.
    fn by_weight(&mut self, sums: &Column, edges: &Range<u64>) -> Result<u64> {
        let gone: f64 = self.taken.iter().map(|&(.., weight)| weight).sum();
        let mut point = unit(self.next()) * (sums.get::<f64>(edges.end - 1)? - gone);
        for &(_, before, weight) in &self.taken {
            point += if point >= before { weight } else { 0.0 };
        }
        partition_point(edges.start..edges.end - 1, |at| Ok(sums.get::<f64>(at)? <= point))
    }

    fn take_by_weight(&mut self, sums: &Column, edges: &Range<u64>) -> Result<u64> {
        let drawn = self.by_weight(sums, edges)?;
        // Rounding may lead to one that is taken.
        let place = |pick: u64| self.taken.binary_search_by_key(&pick, |&(taken, ..)| taken).err();
        let mut around = (drawn..edges.end).chain(edges.start..drawn);
        let (pick, place) = around.find_map(|it| Some((it, place(it)?))).expect("some are left");
        let before = if pick == edges.start { 0.0 } else { sums.get(pick - 1)? };
        self.taken.insert(place, (pick, before, sums.get::<f64>(pick)? - before));
        Ok(pick)
    }
}

/// Keeps the first `count` of some `draws` that are admitted.
#[inline]
fn keep(
    mut draws: impl Iterator<Item = Result<u64>>,
    count: u64,
    admit: Admit,
    picks: &mut Vec<u64>,
) -> Result<()> {
    while (picks.len() as u64) < count
        && let Some(position) = draws.next().transpose()?
    {
        if admit.map_or(Ok(true), |admit| admit(position))? {
            picks.push(position);
        }
    }
    Ok(())
}
