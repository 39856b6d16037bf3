//! Lists the description files, so that adding one needs no change to the code.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn descriptions(folder: &Path, found: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            descriptions(&path, found)?;
        } else if path.extension().is_some_and(|extension| extension == "abi") {
            found.push(path);
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let root = env::current_dir()?;
    let mut list = String::from("&[\n");
    for top in ["describe", "generated"] {
        println!("cargo::rerun-if-changed={top}");
        let mut paths = Vec::new();
        descriptions(&root.join(top), &mut paths)?;
        paths.sort();
        for path in paths {
            let name = path.strip_prefix(root.join(top)).unwrap_or(&path).with_extension("");
            let folder = name.parent().unwrap_or(Path::new(""));
            let constants = root.join("generated/constants").join(&name).with_extension("tsv");
            let constants = if constants.exists() {
                format!("include_str!({constants:?})")
            } else {
                "\"\"".into()
            };
            let _ = writeln!(
                list,
                "Source {{ name: {name:?}, folder: {folder:?}, text: include_str!({path:?}), constants: {constants} }},"
            );
        }
    }
    list.push(']');
    fs::write(PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("sources.rs"), list)
}
