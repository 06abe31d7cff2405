//! Readers of tables of edges and of nodes: `text` for all that has lines, and `columnar` for
//! Parquet, Arrow, NumPy and DGL's matrices.
//!
//! [`Sources::open`] lists an [`Input`]'s files and works out the format and columns of each.
//! [`Sources::read`] then turns any share of them into batches. However the input is shared out,
//! the same edges arrive in the same order, and every row is delivered, rejected or the cause of
//! an error.
//!
//! Each format has one general path, on which every row passes the checks of `sink`. Its fast
//! path takes whole blocks that need none of them, and leaves any other block untouched.

mod any_case;
mod arrow;
mod builder;
mod cell;
mod columnar;
mod columns;
mod declared_types;
pub mod dgl;
mod endpoints;
mod features;
mod filter;
mod guard;
#[cfg(any(test, fuzzing))]
pub mod harness;
mod heading;
mod input;
mod listing;
mod names;
mod neighbours;
mod node_columns;
mod npy;
mod numbers;
mod options;
mod parquet;
mod room;
mod share;
mod sink;
mod source;
mod sources;
#[cfg(test)]
mod tests;
mod text;
mod time;

pub use any_case::{Choice, any_case, any_case_list, any_case_option};
pub use arrow::Frame;
pub use cell::Cell;
pub use features::{
    Aggregate, Buckets, Coding, Duty, Feature, FeatureFiles, Field, Fill, Fitted, Labels,
    MAX_FEATURE_BYTES, NO_TIME, Transform, label_key, store_real,
};
pub use filter::{Condition, Filter, Holding, Operand};
pub use guard::is_guarded;
pub use input::{Input, STDIN};
pub use listing::{ListedFile, Pipes, can_declare, count_files, is_pipe};
pub use names::{LABEL_NAMES, is_label};
pub use node_columns::{NodeColumns, Rest};
pub use numbers::parse_integer;
pub use options::{BadRows, Comment, Delimiter, Encoding, Format, NpyEdges, Quote};
pub use room::{Appetite, Intake, Measure, Room};
pub use share::{Position, Reading, Rejected, Relations, Share, Tally, Totals};
pub use sources::Sources;
pub use text::{Change, Feed, FeedColumns, Line};
