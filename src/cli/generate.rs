//! `generate`: test graphs. The same arguments give the same bytes on every machine.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clap::{Args, Subcommand, value_parser};
use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::Rng;

use super::STDOUT;
use super::build::runner;
use crate::error::IoContext;
use crate::ops::hash_id;
use crate::{Error, Result};

#[derive(Subcommand)]
pub enum Generate {
    /// A power-law graph with Graph500's parameters, as text with a header
    Rmat(Rmat),
}

#[derive(Args)]
pub struct Rmat {
    /// Draw from 2^SCALE nodes
    #[arg(long, value_parser = value_parser!(u32).range(1..=40))]
    scale: u32,
    /// Write this many rows for each of those nodes
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = value_parser!(u64).range(1..=1 << 20))]
    edge_factor: u64,
    /// Another seed gives another graph
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How the ids are spelled
    #[arg(long, default_value = "ints", ignore_case = true)]
    ids: Spelling,
    /// Add a column of weights from 1 to 8
    #[arg(long)]
    weights: bool,
    /// The file to write, with tabs if it is named .tsv and else commas (default: standard output)
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long)]
    overwrite: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Spelling {
    /// Integers below 2^SCALE, shuffled
    Ints,
    /// Integers of 63 bits
    Longs,
    /// Names of 20 characters
    Strings,
}

impl Generate {
    pub fn execute(self) -> Result<()> {
        let Generate::Rmat(rmat) = self;
        let Some(path) = &rmat.output else {
            return rmat.write(io::stdout().lock(), b',').cannot("write", STDOUT);
        };
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if ["parquet", "npy", "mtx", "gz", "zst"].iter().any(|other| extension == *other) {
            return Err(Error::invalid(
                "`generate` writes plain text only",
                "name a .csv or .tsv file",
            ));
        }
        let delimiter = if extension == "tsv" { b'\t' } else { b',' };
        // A pipe or a device is written to, since it cannot be replaced.
        if path.exists() && !path.is_file() {
            return File::create(path)
                .and_then(|out| rmat.write(out, delimiter))
                .cannot("write", path);
        }
        runner()?.write_file(path, rmat.overwrite, |out| rmat.write(out, delimiter))?;
        super::outcome::Outcome::announce_file(path);
        Ok(())
    }
}

impl Rmat {
    fn write(&self, out: impl Write, delimiter: u8) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(1 << 20, out);
        let names = if self.weights { &["src", "dst", "weight"][..] } else { &["src", "dst"] };
        writeln!(out, "{}", names.join(&char::from(delimiter).to_string()))?;
        let salt = hash_id(&self.seed.to_le_bytes());
        let mut random = Pcg64Mcg::new(u128::from(salt) << 64 | u128::from(self.seed) << 2);
        for _ in 0..self.edge_factor << self.scale {
            let [src, dst] = draw(self.scale, &mut random);
            self.write_id(&mut out, src, salt)?;
            out.write_all(&[delimiter])?;
            self.write_id(&mut out, dst, salt)?;
            let weight = b'1' + (random.next_u32() % 8) as u8;
            if self.weights {
                out.write_all(&[delimiter, weight])?;
            }
            out.write_all(b"\n")?;
        }
        out.flush()
    }

    fn write_id(&self, out: &mut impl Write, node: u64, salt: u64) -> io::Result<()> {
        match self.ids {
            Spelling::Ints => out
                .write_all(itoa::Buffer::new().format(shuffle(node, self.scale, salt)).as_bytes()),
            Spelling::Longs => {
                out.write_all(itoa::Buffer::new().format(shuffle(node, 63, salt)).as_bytes())
            }
            Spelling::Strings => write!(out, "usr_{:016x}", shuffle(node, 63, salt)),
        }
    }
}

/// Descends the adjacency matrix, taking its quadrants with probabilities .57, .19, .19 and .05.
fn draw(scale: u32, random: &mut Pcg64Mcg) -> [u64; 2] {
    (0..scale).fold([0, 0], |[src, dst], _| {
        let percent = (u64::from(random.next_u32()) * 100) >> 32;
        let quadrant =
            u64::from(percent >= 57) + u64::from(percent >= 76) + u64::from(percent >= 95);
        [src << 1 | quadrant >> 1, dst << 1 | quadrant & 1]
    })
}

/// A permutation of the numbers of `bits` bits, so that the hubs are not all small numbers.
fn shuffle(node: u64, bits: u32, salt: u64) -> u64 {
    (0..3).fold(node, |node, _| {
        let mixed = node.wrapping_add(salt).wrapping_mul(0x9e37_79b9_7f4a_7c15) & ((1 << bits) - 1);
        mixed ^ mixed >> bits.div_ceil(2)
    })
}
