//! Runs the target that `FUZZ_TARGET` names under libFuzzer. `fuzz/run` builds and starts it.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs, process};

use sysbeam_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    Target::named(&env::var("FUZZ_TARGET").unwrap_or_default()).unwrap_or_else(|| {
        eprintln!("the targets are {}", TARGETS.map(|target| target.name).join(", "));
        process::exit(2)
    })
});

/// Fills a corpus that is new.
fn sow() {
    let seeds = TARGET.seeds;
    let Some(corpus) = env::var_os("FUZZ_CORPUS").filter(|path| !Path::new(path).exists()) else {
        return;
    };
    fs::create_dir_all(&corpus).unwrap();
    for (number, seed) in seeds().iter().enumerate() {
        fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: sow(), |input: &[u8]| (TARGET.run)(input));
