//! The test rig, and the tests and benchmarks that span freeboard's crates.
