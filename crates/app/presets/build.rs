//! Compiles the usual plans, and writes each as its calls and then its steps.

#[path = "src/usual.rs"]
mod usual;

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use sysbeam_plan::{Plan, Selection};
use zerocopy::IntoBytes;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/usual.rs");
    let folder = PathBuf::from(env::var("OUT_DIR")?);
    // A plan is for the ABIs of the machine that compiles it, so a cross build has none.
    let is_native = env::var("CARGO_CFG_TARGET_ARCH")? == env::consts::ARCH;
    for (index, capture) in usual::USUAL.into_iter().enumerate() {
        let plan = is_native.then(|| Plan::compile(&Selection::all(), capture));
        let bytes = plan.map(|plan| [plan.calls.as_bytes(), plan.steps.as_bytes()].concat());
        fs::write(folder.join(format!("{index}.plan")), bytes.unwrap_or_default())?;
    }
    Ok(())
}
