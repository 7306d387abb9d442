//! `freeboard schema`.

use crate::{
    error::{Exit, Result},
    output::Out,
};
use freeboard_model::Config;
use std::io::Write;

const EXAMPLES: &str = "\
Example, for editors that use the YAML language server:
  freeboard schema > config.schema.json
and as the config's first line:
  # yaml-language-server: $schema=config.schema.json";

/// Print the JSON Schema of the config
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {}

pub fn run(_: Args) -> Result<Exit> {
    let mut out = Out::new();
    out.json(&Config::schema())?;
    out.flush()?;
    Ok(Exit::Done)
}
