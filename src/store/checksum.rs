//! Checksums of a file's blocks. Blocks have a fixed size, so that workers can share a file.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use xxhash_rust::xxh3::Xxh3Default;

use crate::Result;
use crate::error::IoContext;

/// Two megabytes of manifest for each quarter of a terabyte of graph.
pub const BLOCK_BYTES: u64 = 4 << 20;

/// The checksums of some of a file's blocks, as the manifest has them.
pub fn checksum_blocks(path: &Path, block_bytes: u64, blocks: Range<u64>) -> Result<Vec<String>> {
    let checksums = || {
        let mut file = BufReader::with_capacity(256 << 10, File::open(path)?);
        file.seek(SeekFrom::Start(blocks.start * block_bytes))?;
        blocks.map(|_| checksum((&mut file).take(block_bytes))).collect::<std::io::Result<_>>()
    };
    checksums().cannot("read", path)
}

fn checksum(mut block: impl BufRead) -> std::io::Result<String> {
    let mut hasher = Xxh3Default::new();
    loop {
        let bytes = block.fill_buf()?;
        if bytes.is_empty() {
            return Ok(format!("{:016x}", hasher.digest()));
        }
        hasher.update(bytes);
        let used = bytes.len();
        block.consume(used);
    }
}
