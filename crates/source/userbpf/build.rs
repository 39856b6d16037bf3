//! Compiles the wrapper, and the Rust side of the layouts that it shares.

use std::error::Error;
use std::path::PathBuf;

use libbpf_cargo::SkeletonBuilder;

fn main() -> Result<(), Box<dyn Error>> {
    sysbeam_cheader::generate("src/bpf/hook.h", "hook.rs")?;
    let mut arguments = ["-mcpu=v3", "-Wall", "-Werror"].map(String::from).to_vec();
    for folder in
        ["src/bpf", "../live/src/bpf", "../../model/stream/include", "../../model/plan/include"]
    {
        println!("cargo::rerun-if-changed={folder}");
        arguments.push(format!("-I{folder}"));
    }
    let output = PathBuf::from(std::env::var("OUT_DIR")?).join("wrapper.bpf.o");
    let mut builder = SkeletonBuilder::new();
    builder.source("src/bpf/wrapper.bpf.c").obj(output).clang_args(arguments);
    builder.build().map(drop).map_err(|error| {
        eprintln!("{error:#}");
        "the wrapper did not compile; it needs clang 14 or later, which ./dev installs".into()
    })
}
