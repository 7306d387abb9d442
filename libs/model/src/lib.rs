//! Kubernetes' capacity rules, freeboard's config, and the view that projections fold into.

pub mod config;
pub mod holds;
pub mod kinds;
pub mod pod;
pub mod quantity;
pub mod quota;
pub mod release;
pub mod resources;
pub mod selector;

pub use config::Config;
pub use quantity::Quantity;
pub use resources::{Resources, TextMap};
pub use selector::Selector;

/// The version of the rules. Raise it whenever the same events would give other projections or decisions.
pub const RULES: u32 = 1;
