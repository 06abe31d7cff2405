//! Values of a feature that wait for what is made of them: a mask, a transform or a joined vector.

use crate::Result;
use crate::memory::{Spool, SpoolReader};
use crate::store::StoredFeature;

/// About how many values are in memory at a time.
pub const CHUNK_VALUES: usize = 16 << 10;

/// A feature's values for a worker's consecutive rows.
#[derive(Clone)]
pub struct Held {
    pub feature: StoredFeature,
    pub values: Spool<u8>,
}

/// Reads them as numbers, some rows at a time.
pub struct Reals<'a> {
    feature: &'a StoredFeature,
    unread: SpoolReader<u8>,
    bytes: Vec<u8>,
    reals: Vec<f64>,
}

impl Held {
    pub fn reals(&self) -> Reals<'_> {
        Reals {
            feature: &self.feature,
            unread: self.values.clone().reader(),
            bytes: Vec::new(),
            reals: Vec::new(),
        }
    }

    /// Visits the numbers of each row for which `chosen`, if there is one, has what `is_chosen` wants.
    #[inline]
    pub fn for_each_where(
        &self,
        chosen: Option<&Held>,
        is_chosen: impl Fn(f64) -> bool,
        mut visit: impl FnMut(&[f64]) -> Result<()>,
    ) -> Result<()> {
        let len = self.feature.len();
        let count = CHUNK_VALUES.div_ceil(len);
        let mut own = self.reals();
        let mut chosen = chosen.map(Held::reals);
        while let values @ [_, ..] = own.next(count)? {
            let marks = chosen.as_mut().map_or(Ok(&[][..]), |chosen| chosen.next(count))?;
            for (at, row) in values.chunks_exact(len).enumerate() {
                if marks.get(at).is_none_or(|&mark| is_chosen(mark)) {
                    visit(row)?;
                }
            }
        }
        Ok(())
    }
}

impl Reals<'_> {
    /// Those of the next `rows` rows, or of all that are left.
    pub fn next(&mut self, rows: usize) -> Result<&[f64]> {
        use crate::graph::Dtype::{F32, F64, U8};
        self.unread.read(rows * self.feature.row_bytes(), &mut self.bytes)?;
        self.reals.clear();
        // The common types get loops of their own.
        match self.feature.dtype {
            U8 => self.reals.extend(self.bytes.iter().map(|&byte| f64::from(byte))),
            F32 => self.reals.extend(self.bytes.as_chunks::<4>().0.iter().map(|it| F32.real(it))),
            F64 => self.reals.extend(self.bytes.as_chunks::<8>().0.iter().map(|it| F64.real(it))),
            other => {
                self.reals.extend(self.bytes.chunks_exact(other.bytes()).map(|it| other.real(it)))
            }
        }
        Ok(&self.reals)
    }
}
