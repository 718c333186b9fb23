//! Rebuilds when embedded data changes: `include_dir` cannot tell Cargo itself.

fn main() {
    println!("cargo::rerun-if-changed=rules");
    println!("cargo::rerun-if-changed=fixtures/demo");
}
