//! Compiles the BPF programs, and the Rust side of the layouts that they share.

use std::error::Error;
use std::path::PathBuf;

use libbpf_cargo::SkeletonBuilder;

fn main() -> Result<(), Box<dyn Error>> {
    sysbeam_cheader::generate("src/bpf/shared.h", "shared.rs")?;
    sysbeam_cheader::generate("src/bpf/event_plan.h", "event_plan.rs")?;
    sysbeam_cheader::generate("src/bpf/request_state.h", "request_state.rs")?;
    let includes = ["src/bpf", "../../model/stream/include", "../../model/plan/include"];
    let mut arguments = vec!["-mcpu=v3".to_owned(), "-Wall".to_owned(), "-Werror".to_owned()];
    for folder in includes {
        println!("cargo::rerun-if-changed={folder}");
        arguments.push(format!("-I{folder}"));
    }
    let folder = PathBuf::from(std::env::var("OUT_DIR")?);
    let builds = [
        ("full.bpf.o", "-ULEAN_SIEVE"),
        ("plain.bpf.o", "-DLEAN_SIEVE=0"),
        ("counting.bpf.o", "-DLEAN_SIEVE=SIEVE_COUNTS|SIEVE_QUIET"),
    ];
    for (name, variant) in builds {
        let arguments = arguments.iter().map(String::as_str).chain([variant]);
        let mut builder = SkeletonBuilder::new();
        builder.source("src/bpf/tracer.bpf.c").obj(folder.join(name)).clang_args(arguments);
        if let Err(error) = builder.build() {
            eprintln!("{error:#}");
            return Err("the BPF programs did not compile; they need clang 14 or later, which ./dev installs".into());
        }
    }
    Ok(())
}
