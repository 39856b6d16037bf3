//! Turns a script's file into a BPF object: C through clang and a cache, objects as they are.

mod cache;
mod clang;
mod headers;
mod scratch;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sysbeam_text::{Context, Result, ensure};

use cache::Cache;
use clang::Invocation;

const LARGEST_FILE: u64 = 64 << 20;

/// How C scripts are compiled.
#[derive(Clone, Debug, Default)]
pub struct Compiler {
    /// The clang to run; by default the one on `PATH`.
    pub clang: Option<PathBuf>,
    /// Further arguments for it.
    pub options: Vec<OsString>,
}

impl Compiler {
    /// The object for `script`. Warnings are added to `notices`.
    pub(crate) fn object_of(&self, script: &Path, notices: &mut Vec<String>) -> Result<Vec<u8>> {
        let started = SystemTime::now();
        let contents = read_file(script).context("cannot read the script")?;
        if script.extension().is_some_and(|extension| extension == "o") {
            return Ok(contents);
        }
        let invocation = Invocation::new(self, script, contents)?;
        let key = invocation.cache_key();
        let cache = Cache::open().unwrap_or_else(|error| {
            notices.push(format!("compiled scripts are not cached: {error}"));
            None
        });
        let compiled = match cache.as_ref().and_then(|cache| cache.find(&key)) {
            Some(compiled) => compiled,
            None => {
                let (compiled, headers) = invocation.run()?;
                if let (Some(cache), Some(headers)) = (cache, headers) {
                    // A full or read-only disk only costs the next run its time.
                    let _ = cache.store(&key, &compiled, &headers, started);
                }
                compiled
            }
        };
        if !compiled.warnings.is_empty() {
            notices.push(format!("clang warns:\n{}", compiled.warnings));
        }
        Ok(compiled.object)
    }
}

/// What clang made of a script.
#[derive(Debug, PartialEq)]
struct Compiled {
    object: Vec<u8>,
    warnings: String,
}

/// Reads a regular file; a pipe or a device might never end.
fn read_file(path: &Path) -> Result<Vec<u8>> {
    let file = std::fs::metadata(path)?;
    ensure!(file.is_file(), "it is not a regular file");
    ensure!(file.len() <= LARGEST_FILE, "it has more than the 64 MiB that a script can have");
    Ok(std::fs::read(path)?)
}
