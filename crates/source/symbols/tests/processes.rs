//! Names and unwinds real processes, which are stopped in a `read`.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use sysbeam_symbols::{
    AddressSpaces, Arch, Files, Identity, Mapping, Registers, Snapshot, Stack, build_id_of,
};
use tempfile::TempDir;

const CHAIN: [&str; 4] = ["inner", "middle", "outer", "main"];

fn run(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

fn build(flags: &[&str]) -> (TempDir, PathBuf) {
    let directory = TempDir::new().unwrap();
    let program = directory.path().join("chain");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/chain.c");
    run(Command::new("gcc").args(flags).args(["-Wl,--build-id", source, "-o"]).arg(&program));
    (directory, program)
}

/// What was captured of a process that has since exited.
struct Captured {
    mappings: Vec<Mapping>,
    spaces: AddressSpaces,
    registers: Registers,
    stack: Vec<u8>,
}

fn wait_for_read(child: &mut Child) -> Vec<u64> {
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 6]).unwrap();
    loop {
        let call = fs::read_to_string(format!("/proc/{}/syscall", child.id())).unwrap();
        if call.starts_with(&format!("{} ", libc::SYS_read)) {
            let hex = |word: &str| u64::from_str_radix(&word[2..], 16).unwrap();
            return call.split_whitespace().skip(7).map(hex).collect();
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn capture(command: &mut Command) -> Captured {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let sp_and_pc = wait_for_read(&mut child);
    let mappings = Mapping::of_process(child.id()).unwrap();
    let (mut files, mut spaces) = (Files::live(), AddressSpaces::default());
    for mapping in &mappings {
        spaces.map(1, files.open(child.id(), mapping.clone()));
    }
    let mut stack = vec![0; 32 << 10];
    let memory = File::open(format!("/proc/{}/mem", child.id())).unwrap();
    let length = memory.read_at(&mut stack, sp_and_pc[0]).unwrap();
    stack.truncate(length);
    child.wait().unwrap();
    let registers = Registers::from_perf(Arch::X86_64, 0b11 << 7, sp_and_pc);
    Captured { mappings, spaces, registers, stack }
}

impl Captured {
    fn unwind(&self, bytes: usize) -> Stack {
        let stack = &self.stack[..bytes.min(self.stack.len())];
        self.spaces.unwind(1, &Snapshot { registers: self.registers, stack, chain: &[] }, 64)
    }

    fn names(&self) -> Vec<String> {
        let frames = self.unwind(usize::MAX).frames;
        frames
            .iter()
            .map(|frame| name(&self.spaces, 1, frame.place()).unwrap_or_default())
            .collect()
    }

    fn reopen(&mut self, mut files: Files, identity: Option<Identity>, program: &Path) {
        for mut mapping in self.mappings.iter().filter(|m| m.path == program).cloned() {
            mapping.identity = identity.clone().unwrap_or(mapping.identity);
            self.spaces.map(1, files.open(u32::MAX, mapping));
        }
    }
}

fn name(spaces: &AddressSpaces, pid: u32, address: u64) -> Option<String> {
    Some(spaces.locate(pid, address)?.symbol()?.name.to_owned())
}

#[cfg(target_arch = "x86_64")]
mod unwinding {
    use super::*;

    #[test]
    fn finds_the_chain_without_frame_pointers_after_process_and_file_have_gone() {
        for linking in ["-pie", "-no-pie", "-static"] {
            let (directory, program) = build(&["-O2", "-fomit-frame-pointer", linking]);
            let captured = capture(&mut Command::new(program));
            drop(directory);
            assert_eq!(captured.names()[1..5], CHAIN, "{linking}");
            assert!(captured.unwind(usize::MAX).is_complete);
        }
    }

    #[test]
    fn goes_through_a_signal_handler() {
        let (_directory, program) = build(&["-O2"]);
        let names = capture(Command::new(program).arg("signal")).names();
        assert_eq!(names[1], "inner");
        assert!(names.windows(3).any(|three| three == &CHAIN[1..]), "{names:?}");
    }

    #[test]
    fn a_short_copy_gives_the_inner_frames_and_says_so() {
        let (_directory, program) = build(&["-O2"]);
        let captured = capture(&mut Command::new(program));
        let (whole, cut) = (captured.unwind(usize::MAX), captured.unwind(16));
        assert!(cut.outgrew_copy && !whole.outgrew_copy);
        assert!(!cut.is_complete && cut.frames.len() < whole.frames.len());
        assert!(whole.frames.starts_with(&cut.frames));
    }

    #[test]
    fn a_stripped_file_has_names_only_with_its_debug_file() {
        let (directory, program) = build(&["-O2"]);
        let debug = directory.path().join("chain.debug");
        run(Command::new("objcopy").arg("--only-keep-debug").args([&program, &debug]));
        run(Command::new("objcopy").args(["-S", "--add-gnu-debuglink"]).args([&debug, &program]));
        assert_eq!(capture(&mut Command::new(&program)).names()[1..5], CHAIN);
        let (_other_directory, other) = build(&["-O0"]);
        fs::copy(other, debug).unwrap();
        assert_eq!(capture(&mut Command::new(&program)).names()[1..5], [""; 4]);
    }

    #[test]
    fn finds_the_files_of_another_mount_namespace() {
        let (_directory, program) = build(&["-O2"]);
        let inside = TempDir::new().unwrap();
        let script = r#"mount -t tmpfs none "$1" && cp "$0" "$1/app" && exec "$1/app""#;
        let mut command = Command::new("unshare");
        command.args(["-rm", "sh", "-c", script]).args([&program, inside.path()]);
        assert_eq!(capture(&mut command).names()[1..5], CHAIN);
    }

    #[test]
    fn another_file_at_the_same_path_gives_no_names() {
        let (_directory, program) = build(&["-O2"]);
        let mut captured = capture(&mut Command::new(&program));
        let inner = captured.unwind(usize::MAX).frames[1].place();
        let id = Identity::BuildId(build_id_of(&program).unwrap());
        captured.reopen(Files::recorded("/"), Some(id.clone()), &program);
        assert_eq!(name(&captured.spaces, 1, inner).unwrap(), "inner");

        let (_other_directory, other) = build(&["-O0"]);
        fs::rename(other, &program).unwrap();
        captured.reopen(Files::recorded("/"), Some(id), &program);
        assert_eq!(name(&captured.spaces, 1, inner), None);
        captured.reopen(Files::live(), None, &program);
        assert_eq!(name(&captured.spaces, 1, inner), None);
    }

    #[test]
    fn a_damaged_file_does_no_harm() {
        let (_directory, program) = build(&["-O2"]);
        let mut captured = capture(&mut Command::new(&program));
        let original = fs::read(&program).unwrap();
        let mut seed = 1_usize;
        for _ in 0..200 {
            let mut bytes = original.clone();
            for _ in 0..100 {
                seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                bytes[(seed >> 33) % original.len()] = (seed >> 24) as u8;
            }
            fs::write(&program, bytes).unwrap();
            captured.reopen(Files::recorded("/"), Some(Identity::Unknown), &program);
            assert!(!captured.names().is_empty());
        }
    }
}

fn memory(start: u64, end: u64, path: &str) -> Mapping {
    Mapping { start, end, executable: true, path: path.into(), ..Mapping::default() }
}

#[test]
fn later_mappings_replace_earlier_ones_and_children_keep_their_own() {
    let (mut files, mut spaces) = (Files::recorded("/nonexistent"), AddressSpaces::default());
    spaces.map(1, files.open(1, memory(0x1000, 0x9000, "/old")));
    spaces.fork(1, 2);
    spaces.map(1, files.open(1, memory(0x3000, 0x4000, "/new")));
    let at = |spaces: &AddressSpaces, pid, address| {
        spaces
            .locate(pid, address)
            .map(|at| format!("{}+{:x}", at.mapping.path.display(), at.offset))
    };
    assert_eq!(at(&spaces, 1, 0x2fff).unwrap(), "/old+1fff");
    assert_eq!(at(&spaces, 1, 0x3000).unwrap(), "/new+0");
    assert_eq!(at(&spaces, 1, 0x4000).unwrap(), "/old+3000");
    assert_eq!(at(&spaces, 1, 0x9000), None);
    spaces.clear(1);
    assert_eq!(at(&spaces, 1, 0x3000), None);
    assert_eq!(at(&spaces, 2, 0x3000).unwrap(), "/old+2000");
}

#[test]
fn a_perf_map_names_jit_code_as_it_grows() {
    let root = TempDir::new().unwrap();
    let mut spaces = AddressSpaces::default();
    spaces.map(7, Files::recorded(root.path()).open(7, memory(0x1000, 0x9000, "//anon")));
    assert_eq!(name(&spaces, 7, 0x1010), None);
    fs::create_dir(root.path().join("tmp")).unwrap();
    let mut map = File::create(root.path().join("tmp/perf-7.map")).unwrap();
    map.write_all(b"1000 20 JS:*first a.js:1\nnonsense\n0x1000 0x40 sec").unwrap();
    assert_eq!(name(&spaces, 7, 0x1010).unwrap(), "JS:*first a.js:1");
    assert_eq!(name(&spaces, 7, 0x1020), None);
    map.write_all(b"ond\n").unwrap();
    assert_eq!(name(&spaces, 7, 0x1010).unwrap(), "second");
}

#[test]
fn names_this_process_in_rust_and_its_vdso() {
    let pid = std::process::id();
    let (mut files, mut spaces) = (Files::live(), AddressSpaces::default());
    let mappings = Mapping::of_process(pid).unwrap();
    for mapping in &mappings {
        spaces.map(pid, files.open(pid, mapping.clone()));
    }
    assert_eq!(name(&spaces, pid, memory as *const () as u64).unwrap(), "processes::memory");
    let vdso = mappings.iter().find(|mapping| mapping.path == Path::new("[vdso]")).unwrap();
    let mut names = (vdso.start..vdso.end).filter_map(|address| name(&spaces, pid, address));
    assert!(names.any(|name| name.contains("clock_gettime")));
}
