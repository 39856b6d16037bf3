//! Lists the description files, so that adding one needs no change to the code.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=describe");
    println!("cargo::rerun-if-changed=generated");
    let root = env::current_dir()?;
    let mut paths: Vec<PathBuf> = fs::read_dir(root.join("describe"))?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<_>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "abi"));
    paths.sort();

    let mut list = String::from("&[\n");
    for path in paths {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let constants = root.join(format!("generated/constants/{name}.tsv"));
        let constants =
            if constants.exists() { format!("include_str!({constants:?})") } else { "\"\"".into() };
        let _ = writeln!(
            list,
            "Source {{ name: {name:?}, text: include_str!({path:?}), constants: {constants} }},"
        );
    }
    list.push(']');
    fs::write(PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("sources.rs"), list)
}
