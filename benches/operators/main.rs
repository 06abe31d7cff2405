//! Times one operator for `compare.py`, which writes its inputs and checks its results.
//!
//! `operators FOLDER CASE WIDTH RUNS` prints the seconds of each run, and leaves the arrays of the
//! last one's result in `FOLDER/out-0`, `FOLDER/out-1` and so on.

use std::path::Path;
use std::time::Instant;
use std::{env, fs};

use graphmill::sparse::{
    self, Array, BinaryOp, Coo, Element, Index, Labor, On, Reduce, Result, Sampling, Sorted,
    Tensor, Weights,
};

// As in compare.py.
const FANOUT: i64 = 10;
const FEATURES: usize = 16;
const SEED: i64 = 7;
const HASHES: usize = 4;
const BUCKETS: u64 = 1_000_003;

trait Bytes {
    fn bytes(&self) -> &[u8];
}

impl<T: Element> Bytes for Array<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self.as_slice().expect("it is on the CPU"))
    }
}

type Arrays = Vec<Box<dyn Bytes>>;

fn arrays<'a, T: Element>(all: impl IntoIterator<Item = &'a Array<T>>) -> Arrays {
    all.into_iter().map(|array| Box::new(array.clone()) as _).collect()
}

fn entries<I: Index>(m: Coo<I>) -> Arrays {
    arrays([m.row(), m.col()].into_iter().chain(m.data()))
}

fn read<T: Element>(folder: &Path, name: &str) -> Result<Array<T>> {
    Ok(bytemuck::pod_collect_to_vec(&fs::read(folder.join(name))?).into())
}

fn bench<I: Index>(folder: &Path, case: &str, runs: usize) -> Result<()> {
    let [row, col, seeds, counts] =
        ["row", "col", "seeds", "counts"].map(|name| read::<I>(folder, name));
    let (features, weights) = (read::<f32>(folder, "features")?, read::<f32>(folder, "weights")?);
    let (seeds, counts, nodes) = (seeds?, [counts?], features.len() / FEATURES);
    let m = Coo::new([nodes; 2], row?, col?)?;
    let x = Tensor::new([nodes, FEATURES], features)?;
    let (scales, weights) = (Tensor::new([m.nnz(), 1], &weights)?, Weights::new(weights));
    let (ids, neighbors) = (Tensor::new([m.nnz(), 1], m.col())?, [m.col().clone()]);
    let (how, labor) = (Sampling::new(SEED as u64), Labor::default().random_seed([SEED]));

    let run = || -> Result<Arrays> {
        Ok(match case {
            "sort" => entries(m.sort(Sorted::ByRowAndCol)?),
            "coalesce" => {
                let merged = m.coalesce()?;
                arrays([merged.matrix.row(), merged.matrix.col(), &merged.counts])
            }
            "reindex" => {
                let block = sparse::reindex(&seeds, &neighbors, &counts)?;
                arrays([&block.src, &block.dst, &block.nodes])
            }
            "to-csr" => {
                let csr = m.to_csr()?;
                arrays([csr.indptr(), csr.indices()].into_iter().chain(csr.data()))
            }
            "slice-range" => entries(m.slice_row_range(nodes / 4..nodes / 2)?),
            "slice-rows" => entries(m.slice_rows(&seeds)?),
            "slice-matrix" => entries(m.slice_matrix(&seeds, &seeds)?),
            "top-k" => entries(m.top_k(&seeds, FANOUT, Some(&weights), false)?),
            "sample" => entries(m.sample_rows(&seeds, FANOUT, None, &how)?),
            "sample-weighted" => entries(m.sample_rows(&seeds, FANOUT, Some(&weights), &how)?),
            "labor" => entries(m.sample_labor(&seeds, FANOUT, None, &labor)?.matrix),
            "spmm-sum" => arrays([m.spmm(BinaryOp::Mul(&x, &scales), Reduce::Sum)?.out.values()]),
            "spmm-max" => arrays([m.spmm(BinaryOp::CopyLhs(&x), Reduce::Max)?.out.values()]),
            "sddmm-dot" => arrays([m.sddmm(BinaryOp::Dot(On::Row(&x), On::Col(&x)))?.values()]),
            "sddmm-add" => arrays([m.sddmm(BinaryOp::Add(On::Row(&x), On::Col(&x)))?.values()]),
            "hash" => arrays([sparse::hash_rows(&ids, HASHES, BUCKETS)?.values()]),
            _ => panic!("there is no case called {case}"),
        })
    };
    let mut result = Vec::new();
    for _ in 0..runs {
        result.clear();
        let start = Instant::now();
        result = run()?;
        println!("{}", start.elapsed().as_secs_f64());
    }
    for (number, array) in result.iter().enumerate() {
        fs::write(folder.join(format!("out-{number}")), array.bytes())?;
    }
    Ok(())
}

fn main() -> Result<()> {
    let [_, folder, case, width, runs] = &env::args().collect::<Vec<_>>()[..] else {
        eprintln!("benches/operators/compare.py runs this benchmark");
        return Ok(());
    };
    let bench = if width == "32" { bench::<i32> } else { bench::<i64> };
    bench(folder.as_ref(), case, runs.parse().expect("the number of runs"))
}
