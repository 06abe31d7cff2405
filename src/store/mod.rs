//! A graph on disk: its files, how they come into place whole, and how they are read and checked.
//!
//! Every file is laid out so that several workers can make it at once, each from an offset that it
//! can work out from counts alone. `docs/format.md` describes the bytes.

mod accounting;
mod adjacency;
mod array_reader;
mod arrays;
mod checksum;
mod contents;
pub mod dgl;
mod disk;
mod export;
mod feature;
mod file;
mod files;
mod generation;
mod graph;
mod id_index;
mod id_map;
mod integrity;
mod invariants;
mod lease;
mod lock;
mod manifest;
mod mapped;
mod node_reader;
mod nodes;
mod numbering;
mod outline;
mod part;
mod permissions;
mod place;
mod reader;
mod rollback;
mod staging;
mod statistics;
mod syncer;
mod table;
mod trial;
mod type_numbers;
mod verify;

pub use accounting::Accounting;
pub use adjacency::Adjacency;
pub use array_reader::ArrayReader;
pub use arrays::{Array, Arrays, HEADER_BYTES, npy_header};
pub use checksum::block_bytes;
pub use contents::Contents;
pub use disk::{look_afresh, sync, write_json};
pub use export::{type_columns, write_id, write_weight};
pub use feature::{JoinAccounting, StoredFeature, TimeUnit};
pub use file::FileWriter;
pub use files::{Blocks, Files};
pub use generation::{Dropped, MAP_FILE, StoredUpdate, drop_generations};
pub use graph::{Edge, Graph};
pub use id_index::IdIndex;
pub use id_map::IdMap;
pub use integrity::GraphStamp;
pub use manifest::{
    FORMAT_VERSION, IndexType, MANIFEST_FILE, Manifest, Options, REJECTED_FILE, REMOVED, RUN_FILE,
    StoredStep,
};
pub use mapped::MappedArray;
pub use nodes::{GROUP_ROWS, NODES_FILE, NodeFile, push_stored_form};
pub use numbering::{Block, Numbering};
pub use part::{Part, StoredFile, part_folder};
pub use place::{beside, require_outside_graphs, resolve};
pub use reader::{Neighbour, Reader};
pub use rollback::{KeptGeneration, roll_back};
pub use staging::{Staging, write_whole};
pub use statistics::{PartStatistics, Statistics, Traffic};
pub use table::{ColumnType, TableWriter};
pub use trial::Trial;
pub use type_numbers::TypeNumbers;
