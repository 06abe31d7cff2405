//! A graph on disk: its files, how they come into place whole, and how they are read and checked.
//!
//! Every file is laid out so that several workers can write it at once, each at an offset that it
//! can work out from counts alone. `docs/format.md` describes the bytes.

mod accounting;
mod adjacency;
mod array_reader;
mod arrays;
mod checksum;
pub mod dgl;
mod disk;
mod export;
mod feature;
mod file;
mod generation;
mod graph;
mod id_index;
mod id_map;
mod manifest;
mod nodes;
mod numbering;
mod part;
mod staging;
mod statistics;
mod table;
mod verify;
mod whole;

pub use accounting::Accounting;
pub use adjacency::Adjacency;
pub use array_reader::ArrayReader;
pub use arrays::{Array, Arrays, HEADER_BYTES, npy_header};
pub use checksum::{BLOCK_BYTES, checksum_blocks};
pub use disk::{sync, write_json};
pub use export::{type_columns, write_id, write_weight};
pub use feature::{JoinAccounting, StoredFeature};
pub use file::FileWriter;
pub use generation::{Dropped, StoredUpdate, drop_generations};
pub use graph::{Edge, Graph};
pub use id_index::IdIndex;
pub use id_map::IdMap;
pub use manifest::{
    FORMAT_VERSION, IndexType, MANIFEST_FILE, Manifest, Options, REJECTED_FILE, RUN_FILE,
    StoredStep,
};
pub use nodes::{GROUP_ROWS, NODES_FILE, NodeFile, push_stored_form};
pub use numbering::{Block, Numbering};
pub use part::{Part, StoredFile, part_folder};
pub use staging::{Contents, Staging, beside};
pub use statistics::{PartStatistics, Statistics, Traffic};
pub use table::{ColumnType, TableWriter};
pub use whole::{check_place, write_whole};
