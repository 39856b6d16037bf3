//! Compiles the BPF programs, and the Rust side of the layouts that they share.

#[allow(dead_code, reason = "the paths are for the loader")]
#[path = "src/loader/fields.rs"]
mod fields;

use std::error::Error;
use std::path::{Path, PathBuf};

use libbpf_cargo::SkeletonBuilder;

const INCLUDES: [&str; 4] =
    ["include", "src", "../../model/stream/include", "../../model/plan/include"];
const LAYOUTS: [(&str, &str); 7] = [
    ("include/shared.h", "shared.rs"),
    ("src/causes/evidence.h", "evidence.rs"),
    ("src/causes/standing.h", "standing.rs"),
    ("src/events/event_plan.h", "event_plan.rs"),
    ("src/stacks/python_layout.h", "python_layout.rs"),
    ("src/uring/request_state.h", "request_state.rs"),
    ("src/scripts/wrapper/hook.h", "hook.rs"),
];
/// Each object, its source, and the setting that makes it; see `src/loader/binding.rs`.
const BUILDS: [(&str, &str, &str); 7] = [
    ("full.bpf.o", "src/tracer.bpf.c", "-ULEAN_SIEVE"),
    ("plain.bpf.o", "src/tracer.bpf.c", "-DLEAN_SIEVE=0"),
    ("counting.bpf.o", "src/tracer.bpf.c", "-DLEAN_SIEVE=SIEVE_COUNTS|SIEVE_QUIET"),
    (
        "filtering.bpf.o",
        "src/tracer.bpf.c",
        "-DLEAN_SIEVE=SIEVE_FILTERS -DLEAN_FLAGS=CONFIG_OF_FILTERING",
    ),
    ("causes.bpf.o", "src/tracer.bpf.c", "-DLEAN_SIEVE=0 -DLEAN_FLAGS=CONFIG_WHY -DLEAN_CAUSES"),
    (
        "explaining.bpf.o",
        "src/tracer.bpf.c",
        "-DLEAN_SIEVE=0 -DLEAN_FLAGS=CONFIG_WHY -DLEAN_CAUSES -DLEAN_STACKS",
    ),
    ("wrapper.bpf.o", "src/scripts/wrapper/wrapper.bpf.c", "-ULEAN_SIEVE"),
];

fn offsets_header() -> String {
    let members = fields::FIELDS.iter().map(|field| format!("\t__u32 {};\n", field.name));
    format!(
        "#define ABSENT {:#x}\nstruct offsets {{\n{}}};\n",
        fields::ABSENT,
        String::from_iter(members)
    )
}

fn compile(out: &Path, (object, source, setting): (&str, &str, &str)) -> Result<(), String> {
    let folders = INCLUDES.iter().map(Path::new).chain([out]);
    let arguments = ["-mcpu=v3", "-fno-strict-aliasing", "-Wall", "-Werror"].into_iter();
    // Where clang cannot find the sources again, it copies none of their lines into the BTF.
    let arguments = arguments.chain(["-fdebug-compilation-dir=/nonexistent"]);
    let arguments = arguments.chain(setting.split(' ')).map(String::from);
    let arguments = arguments.chain(folders.map(|folder| format!("-I{}", folder.display())));
    let mut builder = SkeletonBuilder::new();
    builder.source(source).obj(out.join(object)).clang_args(arguments);
    builder.build().map(drop).map_err(|error| format!("{error:#}"))
}

fn main() -> Result<(), Box<dyn Error>> {
    LAYOUTS.iter().try_for_each(|(header, rust)| sysbeam_cheader::generate(header, rust))?;
    // File by file, so that a change to the Rust beside them compiles no C.
    for folder in INCLUDES {
        for source in glob::glob(&format!("{folder}/**/*.[hc]"))? {
            println!("cargo::rerun-if-changed={}", source?.display());
        }
    }
    let out = &PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out.join("offsets.h"), offsets_header())?;
    let failure = std::thread::scope(|scope| {
        let jobs = BUILDS.map(|build| scope.spawn(move || compile(out, build)));
        jobs.into_iter().find_map(|job| job.join().unwrap_or(Err("a panic".into())).err())
    });
    let Some(failure) = failure else { return Ok(()) };
    eprintln!("{failure}");
    Err("the BPF programs did not compile; they need clang 14 or later, which ./dev installs"
        .into())
}
