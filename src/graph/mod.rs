//! The columns that edges travel in, from the readers to the writers.

mod batch;
mod direction;
mod dtype;
mod edges;
mod ids;
mod offsets;
mod types;
mod weights;

pub use batch::{Batch, Ids, MAX_ID_BYTES, Span};
pub use direction::Direction;
pub use dtype::Dtype;
pub use edges::{Bucketed, Coalesced, Edges};
pub use ids::{Id, IdType};
pub use offsets::{owner, scale, starts};
pub use types::{Domain, EdgeType, MAX_EDGE_TYPES, MAX_RELATION_BYTES};
pub use weights::{Merge, Number, WeightType};
