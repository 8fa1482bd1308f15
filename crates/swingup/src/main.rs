//! The `swingup` command.

fn main() -> std::process::ExitCode {
    swingup::cli::main(&swingup::Registry::built_in())
}
