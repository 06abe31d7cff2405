//! The vocabulary: ids, types and weights, and the columns that edges travel in.

mod batch;
mod direction;
mod dtype;
mod edges;
mod ids;
mod offsets;
mod row_limit;
mod table;
mod types;
mod weights;

pub use batch::{Batch, Coded, Ids, MAX_ID_BYTES, Span};
pub use direction::Direction;
pub use dtype::{Dtype, Scalar};
pub use edges::{Bucketed, Coalesced, Edges};
pub use ids::{Id, IdKind, IdType, id_type};
pub use offsets::{owner, scale, starts};
pub use row_limit::RowLimit;
pub use table::{Column, MAX_COLUMNS, MAX_ROW_BYTES, is_gap};
pub use types::{Domain, EdgeType, MAX_EDGE_TYPES, MAX_RELATION_BYTES};
pub use weights::{Merge, Number, Overflow, WeightType};
