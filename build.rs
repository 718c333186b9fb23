//! Turns the behaviour tables into JSON, which loads several times faster, and rebuilds when embedded data changes.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    // `include_dir` cannot tell Cargo itself.
    println!("cargo::rerun-if-changed=rules");
    println!("cargo::rerun-if-changed=fixtures/demo");
    for table in ["behaviours", "faults", "controllers"] {
        let name = format!("rules/{table}.yaml");
        let data: serde_yaml::Value =
            serde_yaml::from_str(&fs::read_to_string(&name)?).map_err(|error| format!("{name}: {error}"))?;
        fs::write(
            Path::new(&env::var("OUT_DIR")?).join(format!("{table}.json")),
            serde_json::to_string_pretty(&data)?,
        )?;
    }
    Ok(())
}
