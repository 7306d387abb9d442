//! The `freeboard` binary.

fn main() -> std::process::ExitCode {
    freeboard::main()
}
