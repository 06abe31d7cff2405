//! Seeded inputs.

use std::fmt::Write;

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::Rng;

pub struct Random(Pcg64Mcg);

impl Random {
    pub fn new(seed: u64) -> Random {
        Random(Pcg64Mcg::new(u128::from(xxhash_rust::xxh3::xxh3_64(&seed.to_le_bytes())) << 2))
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.0.next_u64() % limit
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    /// Below `limit`, and small far more often than large.
    pub fn skewed(&mut self, limit: u64) -> u64 {
        let limit = 1 + self.below(limit);
        let limit = 1 + self.below(limit);
        self.below(limit)
    }

    /// Of widely varying size, so that a sum shows the order that it was taken in.
    pub fn weight(&mut self) -> f64 {
        (self.below(2001) as f64 - 1000.0) / 7.0 * 10f64.powi(self.below(16) as i32 - 8)
    }

    /// A CSV file of `rows` weighted edges, whose ends `edge` spells.
    pub fn csv(&mut self, rows: usize, mut edge: impl FnMut(&mut Random) -> String) -> String {
        let mut text = String::from("src,dst,weight\n");
        for _ in 0..rows {
            writeln!(text, "{},{:?}", edge(self), self.weight()).unwrap();
        }
        text
    }
}

/// A CSV file of `rows` skewed, weighted edges between named nodes.
pub fn named_edges(rows: usize) -> String {
    let nodes = rows as u64 / 4 + 1;
    Random::new(1)
        .csv(rows, |random| format!("n{},n{}", random.skewed(nodes), random.skewed(nodes)))
}
