//! `include_dir!` cannot tell Cargo which files it has read.

fn main() {
    for folder in ["experiments", "presets", "workloads"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
