//! A graph on disk: its files, how they come into place whole, and how they are read and checked.
//!
//! Every file is laid out so that several workers can write it at once, each at an offset that it
//! can work out from counts alone. `docs/format.md` describes the bytes.

mod arrays;
mod checksum;
mod export;
mod file;
mod graph;
mod id_map;
mod manifest;
mod nodes;
mod staging;
mod statistics;
mod verify;

pub use arrays::{Array, Arrays, Direction, Dtype};
pub use checksum::{BLOCK_BYTES, checksum_blocks};
pub use export::ExportFormat;
pub use file::FileWriter;
pub use graph::Graph;
pub use manifest::{
    Accounting, FORMAT_VERSION, IndexType, Manifest, Options, Part, REJECTED_FILE, StoredFile,
};
pub use nodes::{GROUP_ROWS, NODES_FILE, NodeFile};
pub use staging::{Staging, beside, sync};
pub use statistics::Statistics;
