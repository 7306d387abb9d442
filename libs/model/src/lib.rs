//! Kubernetes' capacity rules, freeboard's config, and the view that projections fold into.

pub mod admission;
pub mod budget;
pub mod config;
mod coverage;
pub mod frame;
pub mod holds;
pub mod kinds;
pub mod members;
mod packed;
pub mod placement;
pub mod pod;
pub mod quantity;
pub mod quota;
pub mod release;
pub mod resources;
pub mod selector;
mod standing;
mod store;
pub mod subject;
pub mod view;
pub mod wording;
pub mod workload;

pub use budget::Ledger;
pub use config::Config;
pub use coverage::Coverages;
pub use frame::{Cursor, FrameError};
pub use packed::Packed;
pub use quantity::Quantity;
pub use resources::{Resources, TextMap};
pub use selector::Selector;
pub use standing::{Stale, Standing};
pub use store::{ObjectStore, Stored};
pub use subject::Subject;
pub use view::View;

/// The version of the rules. Raise it whenever the same events would give other projections or decisions.
pub const RULES: u32 = 1;
