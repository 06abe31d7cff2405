//! The columns that edges travel in, from the readers to the writers.

mod batch;
mod edges;
mod ids;
mod weights;

pub use batch::{Batch, Ids, MAX_ID_BYTES, Span};
pub use edges::{Bucketed, Coalesced, Edges};
pub use ids::{Id, IdType};
pub use weights::{Merge, Number, WeightType};
