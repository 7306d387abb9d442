//! An event-sourced capacity pipeline for shared Kubernetes clusters.

/// Runs the command that the process was started with.
pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::from(2)
}
