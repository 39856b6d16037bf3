//! Compiles the BPF programs, and the Rust side of the layouts that they share.

use std::error::Error;
use std::path::PathBuf;

use libbpf_cargo::SkeletonBuilder;

fn main() -> Result<(), Box<dyn Error>> {
    sysbeam_cheader::generate("src/bpf/shared.h", "shared.rs")?;
    sysbeam_cheader::generate("src/bpf/event_plan.h", "event_plan.rs")?;
    let includes = ["src/bpf", "../stream/include", "../plan/include"];
    let mut arguments = vec!["-mcpu=v3".to_owned(), "-Wall".to_owned(), "-Werror".to_owned()];
    for folder in includes {
        println!("cargo::rerun-if-changed={folder}");
        arguments.push(format!("-I{folder}"));
    }
    let output = PathBuf::from(std::env::var("OUT_DIR")?).join("tracer.bpf.o");
    let built = SkeletonBuilder::new()
        .source("src/bpf/tracer.bpf.c")
        .obj(output)
        .clang_args(arguments)
        .build();
    if let Err(error) = built {
        eprintln!("{error:#}");
        return Err(
            "the BPF programs did not compile; they need clang 14 or later, which ./dev installs"
                .into(),
        );
    }
    Ok(())
}
