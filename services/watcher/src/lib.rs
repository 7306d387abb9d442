//! Watches a Kubernetes cluster and appends frames of events to freeboard's log.

pub mod frames;
mod recorder;

pub use frames::{Changes, Framer, Moment};
pub use recorder::{DUMPS, Recorder, random_epoch, trim};
