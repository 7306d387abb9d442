//! The commands. Each is a module with its `Args` and its `run`.

mod completions;

use crate::error::{Exit, Result};

/// A command, in the order of the help. Its description is the doc comment of its `Args`.
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    // Questions.

    // The pipeline.

    // Audit.

    // Set-up.
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            // Questions.

            // The pipeline.

            // Audit.

            // Set-up.
            Self::Completions(args) => completions::run(args),
        }
    }
}
