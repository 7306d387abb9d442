//! The tests that span crates or run the product: one binary, with a module for each subject.

mod input;
mod incremental;
mod live;
mod log;
mod rig;
