//! The `freeboard` command line: flags, wiring and rendering.

mod audit;
mod command_line;
mod commands;
mod error;
mod figures;
mod flags;
mod output;
mod relay;
mod series;
pub mod stages;
mod state;

use std::process::ExitCode;

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let line = command_line::parse(std::env::args_os().collect()).unwrap_or_else(|error| error.exit());
    line.logging.start();
    line.command.run().unwrap_or_else(|error| error.report()).into()
}
