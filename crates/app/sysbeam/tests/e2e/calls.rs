//! The differential test. Each program in `tests/calls` makes calls and prints the lines that
//! they must give; `sysbeam strace` and strace 7.2 must both give them.
//!
//! `SYSBEAM_CALLS=net` runs only the programs whose names begin with `net`.

mod filtered;
mod true_values;

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use sysbeam_abi::Abi;

use crate::support::{Guest, NOBODY, Run, SYSBEAM, command, compile, repository, strace7};

const MARK: &str = "syscall_0x3e7(";

struct Program {
    name: String,
    source: String,
}

impl Program {
    fn all() -> Vec<Program> {
        let wanted = std::env::var("SYSBEAM_CALLS").unwrap_or_default();
        let files = fs::read_dir(repository("crates/app/sysbeam/tests/calls"))
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let programs = files.filter_map(|path| {
            let name = path.file_name()?.to_str()?.strip_suffix(".c")?.to_owned();
            name.starts_with(&wanted)
                .then(|| Program { name, source: fs::read_to_string(path).unwrap() })
        });
        programs.collect()
    }

    fn is_32_bit(&self) -> bool {
        self.name.ends_with("_i386")
    }

    fn needs_guest(&self) -> bool {
        self.name.ends_with("_guest")
    }

    fn options(&self) -> &str {
        self.source.lines().next().and_then(|line| line.strip_prefix("// options:")).unwrap_or("")
    }

    fn build(&self) -> String {
        let abi = if self.is_32_bit() { Abi::I386 } else { Abi::HOST[0] };
        let mut flags: Vec<String> =
            abi.table().calls().map(|call| format!("-DNR_{}={}", call.name, call.number)).collect();
        flags.extend(self.is_32_bit().then(|| "-m32".into()));
        compile(
            &format!("calls/{}.c", self.name),
            &flags.iter().map(String::as_str).collect::<Vec<_>>(),
        )
    }

    /// The tracers to run it under, by name and command. This strace 7.2 cannot decode 32-bit structures.
    fn tracers(&self, sysbeam: &str) -> Vec<(&'static str, String)> {
        let strace = strace7()
            .filter(|_| !self.is_32_bit())
            .map(|path| ("strace", path.display().to_string()));
        // The guest's programs do what only root may.
        let user = if self.needs_guest() { String::new() } else { NOBODY.join(" ") };
        let by_ptrace = ("ptrace", format!("{user} {sysbeam} strace --backend=ptrace"));
        [("sysbeam", format!("{sysbeam} strace")), by_ptrace].into_iter().chain(strace).collect()
    }
}

fn matches(pattern: &str, line: &str) -> bool {
    let Some((head, tail)) = pattern.split_once("<*>") else { return pattern == line };
    line.strip_prefix(head).is_some_and(|rest| {
        (0..=rest.len()).any(|at| rest.get(at..).is_some_and(|rest| matches(tail, rest)))
    })
}

/// Each line that is not as expected.
fn differences(label: &str, expected: &str, trace: &str) -> Vec<String> {
    let lines: Vec<&str> = trace.lines().filter(|line| !line.starts_with("--- ")).collect();
    let checked: Vec<&str> =
        lines.windows(2).filter(|pair| pair[0].starts_with(MARK)).map(|pair| pair[1]).collect();
    let pairs = expected.lines().zip(&checked).filter(|(wanted, got)| !matches(wanted, got));
    let mut found: Vec<String> =
        pairs.map(|(wanted, got)| format!("{label}:\n  wanted {wanted}\n     got {got}")).collect();
    if checked.is_empty() || checked.len() != expected.lines().count() {
        found.push(format!(
            "{label}: {} lines are expected, and {} are traced",
            expected.lines().count(),
            checked.len()
        ));
    }
    found
}

#[test]
fn lines_on_this_kernel() {
    let (copy, mut found) = (Guest::open_to_all(), Vec::new());
    let sysbeam = copy.path().join("sysbeam").display().to_string();
    for program in Program::all().iter().filter(|program| !program.needs_guest()) {
        let path = program.build();
        for (tracer, tracer_command) in program.tracers(&sysbeam) {
            let (folder, trace) =
                (tempfile::tempdir().unwrap(), copy.path().join(format!("{tracer}.trace")));
            fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
            let script = format!(
                "exec {tracer_command} -a1 -o {} {} {path}",
                trace.display(),
                program.options()
            );
            let ran = command("sh", &["-c", &script]).current_dir(&folder).succeed();
            found.extend(differences(
                &format!("{} under {tracer}", program.name),
                &ran.stdout,
                &fs::read_to_string(trace).unwrap(),
            ));
        }
    }
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

/// A recording has zeros in place of all bytes that no line is thought to show.
#[test]
fn lines_from_a_recording() {
    let mut found = Vec::new();
    for program in Program::all().iter().filter(|program| !program.needs_guest()) {
        let (folder, options) = (tempfile::tempdir().unwrap(), program.options());
        let limit = options
            .split_once("-s")
            .map_or("32", |(_, rest)| rest.trim_start().split(' ').next().unwrap());
        let script = format!(
            "mkdir run; cd run; $0 trace record -q --no-abbrev --string-limit {limit} -o ../data {} &&
            $0 strace --input ../data -a1 -o ../trace {options}",
            program.build()
        );
        let ran = command("sh", &["-c", &script, SYSBEAM]).current_dir(&folder).succeed();
        let trace = fs::read_to_string(folder.path().join("trace")).unwrap();
        found.extend(differences(&program.name, &ran.stdout, &trace));
    }
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn lines_of_calls_that_change_the_machine_on_linux_6_12() {
    let (guest, mut script, mut runs) = (Guest::new(), String::new(), Vec::new());
    let mut paths = Vec::new();
    for program in Program::all().iter().filter(|program| program.needs_guest()) {
        guest.add(program.build());
        paths.push(format!("$here/{}", program.name));
        for (tracer, tracer_command) in program.tracers("$here/sysbeam") {
            let run = format!("{}.{tracer}", program.name);
            let traced = format!(
                "{tracer_command} -a1 -o $here/{run}.trace {} $here/{}",
                program.options(),
                program.name
            );
            script += &format!("cd $(mktemp -d); {traced} >$here/{run}.expected\n");
            runs.push(run);
        }
    }
    if !runs.is_empty() {
        // Each tracer takes seconds to start here.
        let kinds = &filtered::KINDS[..3];
        let filtering = filtered::script("./sysbeam", &paths, kinds);
        guest.run("6.12", &format!("here=$PWD\n{script}cd $here\n{filtering}"));
        filtered::compare(guest.path(), kinds);
    }
    let compare = |run: &String| {
        differences(
            run,
            &guest.read(&format!("{run}.expected")),
            &guest.read(&format!("{run}.trace")),
        )
    };
    let found: Vec<String> = runs.iter().flat_map(compare).collect();
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

/// The calls of this machine's own ABI that some program checks.
fn checked_calls() -> BTreeSet<String> {
    let programs = Program::all().into_iter().filter(|program| !program.is_32_bit());
    let names_in = |source: &str| {
        source
            .split("CHECK(")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(',')?.0.to_owned()))
            .collect::<Vec<_>>()
    };
    programs
        .flat_map(|program| names_in(&program.source))
        .filter(|name| Abi::HOST[0].table().call_named(name).is_some())
        .collect()
}

#[test]
fn calls_inside_multiplexers_are_selected_by_their_own_names() {
    let source = fs::read_to_string(repository("crates/app/sysbeam/tests/calls/process_i386.c"));
    let program = Program { name: "process_i386".into(), source: source.unwrap() }.build();
    let trace = command(
        SYSBEAM,
        &["strace", "-qq", "-e", "signal=none", "-e", "send,shmget,socketcall", &program],
    )
    .succeed()
    .stderr;
    let names: Vec<&str> = trace.lines().filter_map(|line| Some(line.split_once('(')?.0)).collect();
    assert_eq!(names, ["send", "socketcall", "shmget"]);
}

#[test]
fn other_styles_show_what_strace_does_not() {
    let trace = |name: &str, options: &[&str]| {
        let program = Program { name: name.into(), source: String::new() }.build();
        command(SYSBEAM, &["trace", "-e", "ioctl,access,bpf"])
            .args(options)
            .arg(program)
            .succeed()
            .stderr
    };
    let generated = r#"{"opcode":2,"flags":0,"control":0,"nblocks":7,"#;
    assert!(trace("ioctl_drivers", &["--json"]).contains(generated));
    assert!(
        trace("ioctl_drivers", &[]).contains("arg: {opcode: 2, flags: 0, control: 0, nblocks: 7,")
    );
    let odd = trace("odd_values", &[]);
    assert!(
        odd.contains(r#"access(filename: "abc"..."#) && odd.contains("cgroup: {relative_fd: 7"),
        "{odd}"
    );
}

#[test]
fn at_least_330_calls_are_checked() {
    if std::env::var_os("SYSBEAM_CALLS").is_none() {
        assert!(checked_calls().len() >= 330, "only {}", checked_calls().len());
    }
}

#[test]
fn every_call_of_every_abi_is_described() {
    for abi in Abi::ALL {
        let lacking: Vec<&str> =
            abi.table().calls().filter(|call| !call.described).map(|call| call.name).collect();
        assert!(lacking.is_empty(), "{abi:?}: {lacking:?}");
    }
}

/// tracefs has the name and the arguments of each call of the running kernel.
#[test]
fn the_running_kernel_has_no_call_that_the_description_lacks() {
    const KERNELS_NAMES: [(&str, &str); 6] = [
        ("newstat", "stat"),
        ("newlstat", "lstat"),
        ("newfstat", "fstat"),
        ("newuname", "uname"),
        ("sendfile64", "sendfile"),
        ("umount", "umount2"),
    ];
    let list = "mount -t tracefs none /mnt && ls /mnt/events/syscalls";
    let events = command("unshare", &["-m", "sh", "-c", list]).succeed().stdout;
    let names: Vec<&str> =
        events.lines().filter_map(|event| event.strip_prefix("sys_enter_")).collect();
    let in_uapi = |name: &str| {
        KERNELS_NAMES.iter().find(|pair| pair.0 == name).map_or(name, |pair| pair.1).to_owned()
    };
    let lacking: Vec<&&str> = names
        .iter()
        .filter(|name| Abi::HOST[0].table().call_named(&in_uapi(name)).is_none())
        .collect();
    assert!(names.len() > 300 && lacking.is_empty(), "{lacking:?}");
}
