//! Generates the types from decision.proto. In a project of your own, point this at your copy of it.

const FOLDER: &str = "../../proto/freeboard/v1";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed={FOLDER}/decision.proto");
    Ok(prost_build::compile_fds(protox::compile(["decision.proto"], [FOLDER])?)?)
}
