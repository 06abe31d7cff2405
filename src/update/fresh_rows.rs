//! Makes the rows of a rewritten feature from the [fresh](super::features) arrays.

use std::ops::Range;

use super::features::{Continuation, Fresh};
use crate::formats::store_real;
use crate::graph::{Domain, Dtype};
use crate::plan::{MASKS, Missing};
use crate::store::{Manifest, REMOVED, StoredFeature};
use crate::{Error, Result};

/// A cursor over one part's fresh rows of one feature.
pub struct FreshRows<'a> {
    feature: &'a StoredFeature,
    /// The features that it joins, or else itself.
    members: Vec<Member<'a>>,
    row: Vec<u8>,
}

struct Member<'a> {
    feature: &'a StoredFeature,
    arrays: Vec<Continuation<'a>>,
    own: Vec<u8>,
    /// Its place in the whole row.
    bytes: Range<usize>,
}

impl<'a> FreshRows<'a> {
    /// For a `feature` of the `next` generation. `count` says how many rows a fresh array has in the part.
    pub fn new(
        fresh: &'a Fresh,
        next: &'a Manifest,
        part: usize,
        feature: &'a StoredFeature,
        count: impl Fn(&StoredFeature) -> u64,
    ) -> Result<Self> {
        let joined = feature
            .coding
            .iter()
            .flat_map(|coding| &coding.join)
            .filter_map(|name| next.member(feature, name));
        let mut all = Vec::from_iter(joined);
        all.extend(all.is_empty().then_some(feature));
        let mut end = 0;
        let open = |member: &'a StoredFeature| {
            let bytes = end..end + member.len() * feature.dtype.bytes();
            end = bytes.end;
            Ok(Member {
                feature: member,
                arrays: fresh.open(part, member, &count)?,
                own: vec![0; member.row_bytes()],
                bytes,
            })
        };
        Ok(FreshRows {
            feature,
            members: all.into_iter().map(open).collect::<Result<_>>()?,
            row: vec![0; feature.row_bytes()],
        })
    }

    pub fn has_arrays(&self) -> bool {
        self.members.iter().any(|member| !member.arrays.is_empty())
    }

    /// The row of the next new node or edge, which has this type.
    pub fn next(&mut self, of_type: usize, missing: Missing) -> Result<&[u8]> {
        for member in &mut self.members {
            if !member.read(of_type)? {
                member.fill(missing)?;
            }
            member.convert(self.feature.dtype, &mut self.row)?;
        }
        Ok(&self.row)
    }

    /// Takes the next row, and if it `counts`, puts all that it has in a `stored` one.
    pub fn replace(&mut self, of_type: usize, counts: bool, stored: &mut [u8]) -> Result<()> {
        for member in &mut self.members {
            if member.read(of_type)? && counts {
                member.convert(self.feature.dtype, stored)?;
            }
        }
        Ok(())
    }

    /// Merges the next row into a `stored` one, as that of a later duplicate.
    pub fn merge(&mut self, of_type: usize, stored: &mut [u8]) -> Result<()> {
        let StoredFeature { ref name, dtype, .. } = *self.feature;
        for member in &mut self.members {
            if member.read(of_type)?
                && let Some(coding) = &member.feature.coding
            {
                member.convert(dtype, &mut self.row)?;
                let bytes = member.bytes.clone();
                let merged = coding.merge_stored(
                    dtype,
                    member.feature.time.is_some(),
                    &mut stored[bytes.clone()],
                    &self.row[bytes],
                );
                merged.ok_or_else(|| Error::misfit(name, dtype))?;
            }
        }
        Ok(())
    }
}

impl Member<'_> {
    /// Takes its next row, and says whether it has one for this type.
    fn read(&mut self, of_type: usize) -> Result<bool> {
        let Some(array) =
            self.arrays.iter_mut().find(|it| it.feature.covers(it.feature.domain, of_type))
        else {
            return Ok(false);
        };
        if self.feature.classes.is_some() {
            let class = array.classes.get(array.rows.word()? as usize).unwrap_or(&-1);
            self.own.copy_from_slice(&class.to_le_bytes());
        } else {
            array.rows.read(&mut self.own)?;
        }
        Ok(true)
    }

    /// Makes the row of a node or an edge that was given no value.
    fn fill(&mut self, missing: Missing) -> Result<()> {
        let StoredFeature { name, domain, dtype, coding, .. } = self.feature;
        // No label is -1, all of whose bits are set.
        self.own.fill(if self.feature.holds_classes() { u8::MAX } else { 0 });
        let fills_gaps = missing == Missing::Zero || MASKS.contains(&&name[..]) || name == REMOVED;
        if coding.as_ref().map_or(fills_gaps, |coding| {
            coding.fill_row(fills_gaps, *dtype, &mut self.own).is_some()
        }) {
            return Ok(());
        }
        let (kind, flag) = match domain {
            Domain::Node => ("nodes", "--node-table"),
            Domain::Edge => ("edges", "--edge-features"),
        };
        Err(Error::invalid(
            format!("the new {kind} have no values for the graph's feature {name:?}"),
            format!("give them with `{flag}`, or pass `--missing zero`"),
        ))
    }

    /// Puts its row in its place in a whole `row` of this `dtype`.
    fn convert(&self, dtype: Dtype, row: &mut [u8]) -> Result<()> {
        let own = self.feature.dtype;
        let row = &mut row[self.bytes.clone()];
        if own == dtype {
            row.copy_from_slice(&self.own);
            return Ok(());
        }
        let mut pairs = self.own.chunks_exact(own.bytes()).zip(row.chunks_exact_mut(dtype.bytes()));
        pairs
            .try_for_each(|(value, out)| store_real(own.real(value), dtype, out))
            .ok_or_else(|| Error::misfit(&self.feature.name, dtype))
    }
}
