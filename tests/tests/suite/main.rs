//! The tests that span crates or run the product: one binary, with a module for each subject.

mod commands;
mod deploy;
mod incremental;
mod input;
mod live;
mod log;
mod rig;
mod rules;
