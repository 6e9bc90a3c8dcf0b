//! Turns the built-in catalog into JSON. Reading it as YAML would double the time of a small command.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

const CATALOG: &str = "data/machine-catalog.yaml";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={CATALOG}");
    let catalog: serde_json::Value = serde_saphyr::from_str(&fs::read_to_string(CATALOG)?)?;
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("machine-catalog.json"), catalog.to_string())?)
}
