//! The operator library, beyond its reference cases.

mod agreement;
mod arguments;
mod laws;
mod placement;
mod sampling;

use graphmill::sparse::{Array, Coo, Device, Element, Index, Tensor};
use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::Rng;

/// The stand-in driver's GPU, or with `GRAPHMILL_TEST_GPU=real` the machine's first.
pub fn gpu() -> Device {
    crate::driver::load();
    Device::cuda(0).unwrap()
}

/// Numbers of entries on both sides of a block and of a task of the CPU, and one of many tasks.
const CPU_SIZES: [usize; 7] = [0, 1, 255, 257, 32_768, 32_769, 140_001];

fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon_core::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

/// The row, column and edge id of each entry.
pub fn entries<I: Index>(m: &Coo<I>) -> Vec<[i64; 3]> {
    let ids = m.data().map_or_else(|| (0..m.nnz() as i64).collect(), wide);
    let pairs = wide(m.row()).into_iter().zip(wide(m.col()));
    pairs.zip(ids).map(|((row, col), id)| [row, col, id]).collect()
}

fn wide<I: Index>(array: &Array<I>) -> Vec<i64> {
    array.to_vec().unwrap().into_iter().map(Into::into).collect()
}

fn narrow<I: Index + TryFrom<i64>>(ids: &[i64]) -> Array<I> {
    ids.iter().map(|&id| I::try_from(id).ok().unwrap()).collect::<Vec<_>>().into()
}

struct Random(Pcg64Mcg);

impl Random {
    fn new(seed: usize) -> Random {
        Random(Pcg64Mcg::new(2 * seed as u128 + 1))
    }

    fn below(&mut self, end: usize) -> usize {
        (self.0.next_u64() % end as u64) as usize
    }

    /// Ids below `end`: a few hubs and a long tail.
    fn skewed(&mut self, len: usize, end: usize) -> Vec<i64> {
        let bits = end.ilog2() as usize / 2 + 1;
        (0..len).map(|_| (end - 1 - (self.below(end) >> self.below(bits))) as i64).collect()
    }

    fn permutation(&mut self, len: usize) -> Vec<i64> {
        let mut ids: Vec<i64> = (0..len as i64).collect();
        (1..len).for_each(|i| ids.swap(i, self.below(i + 1)));
        ids
    }

    /// A matrix with shuffled, dense edge ids, in which about a tenth of the entries are repeats.
    fn matrix<I: Index + TryFrom<i64>>(&mut self, shape: [usize; 2], nnz: usize) -> Coo<I> {
        let [mut row, mut col] = shape.map(|dim| self.skewed(nnz, dim));
        for copy in (9..nnz).step_by(10) {
            let original = self.below(copy);
            (row[copy], col[copy]) = (row[original], col[original]);
        }
        let m = Coo::new(shape, narrow(&row), narrow(&col)).unwrap();
        m.with_data(narrow(&self.permutation(nnz))).unwrap()
    }

    /// Half of the rows of `m` that have entries, and perhaps one that has none, in any order.
    fn rows<I: Index>(&mut self, m: &Coo<I>) -> Vec<i64> {
        let mut rows = [wide(m.row()), vec![0]].concat();
        rows.sort_unstable();
        rows.dedup();
        let order = self.permutation(rows.len()).into_iter().step_by(2);
        order.map(|at| rows[at as usize]).collect()
    }

    /// A tensor of `value` of numbers below 64.
    fn tensor<T: Element>(&mut self, shape: &[usize], value: fn(u8) -> T) -> Tensor<T> {
        let values = (0..shape.iter().product()).map(|_| value(self.below(64) as u8));
        Tensor::new(shape, values.collect::<Vec<_>>()).unwrap()
    }
}
