//! `sysbeam doctor`

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use sysbeam_host::{Cgroup, SpoolOptions};
use sysbeam_live::requirements::{self, Finding};
use sysbeam_perfevent::access::{self, Capabilities};
use sysbeam_perfevent::{Attr, PerfEvent, Scope, uapi};
use sysbeam_text::Error;
use sysbeam_tracefmt::tracefs::Tracefs;

use crate::cli;

const ABOUT: &str = "\
Shows what this kernel and user can do, and the remedy for the rest.

Examples:
  sysbeam doctor                          can this user trace with BPF?
  sysbeam doctor >/dev/null && echo yes   the same, in a script

The exit status is 0 if tracing with BPF works.";

#[derive(clap::Parser)]
#[command(bin_name = "sysbeam doctor", about = ABOUT)]
pub struct DoctorArgs {}

/// The finding on the hooks, if the kernel accepts the programs.
fn programs() -> Result<Finding, String> {
    requirements::check().map_err(|_| "not tried; mend what is missing above".to_owned())?;
    requirements::try_loading()
        .map_err(|error| format!("{error}\n{}", error.log()).trim_end().into())
}

fn ptrace() -> Finding {
    requirements::try_ptrace().map_err(|error| error.to_string())?;
    Ok(match access::kernel_setting("yama/ptrace_scope") {
        Some(scope @ 1..) if !access::has(Capabilities::SYS_PTRACE) => {
            format!(
                "for commands; -p needs CAP_SYS_PTRACE, since kernel.yama.ptrace_scope is {scope}"
            )
        }
        _ => "allowed".into(),
    })
}

/// Opens an event that asks as much as those of tracepoints, page faults and stacks do.
fn perf_events() -> Finding {
    let config = uapi::PERF_COUNT_SW_DUMMY.into();
    let mut attr = Attr { type_: uapi::PERF_TYPE_SOFTWARE, config, ..Attr::default() };
    attr.set_disabled(1);
    match PerfEvent::open(&attr, Scope::Thread(0), None) {
        Ok(_) => Ok("allowed".into()),
        Err(refusal) => Err(format!("for tracepoints, page faults, stacks and samples: {refusal}")),
    }
}

fn tracefs() -> Finding {
    if let Some(lockdown) = access::lockdown() {
        return Err(format!("for tracepoints: {lockdown}"));
    }
    let events = Tracefs::open().and_then(|tracefs| tracefs.events());
    let events = events.map_err(|cause| format!("for tracepoints: {cause}"))?;
    Ok(format!("{} tracepoints", events.len()))
}

/// What `--backend auto` comes to.
fn source(has_bpf: bool, has_ptrace: bool) -> Finding {
    match (has_bpf, has_ptrace) {
        (true, _) => Ok("a trace gets BPF".into()),
        (false, true) => Ok("a trace gets ptrace, which is many times slower than BPF".into()),
        (false, false) => Err("a trace gets neither BPF nor ptrace; mend one of them above".into()),
    }
}

fn causes() -> Finding {
    match &requirements::lacking_causes().map_err(|error| format!("for --why: {error}"))?[..] {
        [] => Ok("--why has all that it needs".into()),
        lacks => Err(format!("--why cannot say {}", lacks.join(", nor "))),
    }
}

fn cgroups() -> Finding {
    let root = Cgroup::root()
        .ok_or("-G needs cgroup v2; mount it with `mount -t cgroup2 none DIRECTORY`")?;
    Ok(root.display().to_string())
}

fn spool() -> Finding {
    let directory = SpoolOptions::default().directory;
    match nix::unistd::eaccess(&directory, nix::unistd::AccessFlags::W_OK) {
        Ok(()) => Ok(directory.display().to_string()),
        Err(cause) => Err(format!(
            "{}: {}; a slow output needs --spool-dir",
            directory.display(),
            cause.desc()
        )),
    }
}

pub fn run(arguments: &[OsString]) -> Result<ExitCode, Error> {
    let DoctorArgs {} = cli::parse(arguments)?;
    let hooks = programs();
    let needed = [
        ("kernel", requirements::kernel()),
        ("BTF", requirements::btf()),
        ("privilege", requirements::privilege()),
        ("BPF programs", hooks.clone().map(|_| "the kernel accepts them".into())),
    ];
    let (has_bpf, ptrace) = (needed.iter().all(|(_, finding)| finding.is_ok()), ptrace());
    let source = source(has_bpf, ptrace.is_ok());
    let optional = [
        ("ptrace", ptrace),
        ("perf events", perf_events()),
        ("tracefs", tracefs()),
        ("cgroups", cgroups()),
        ("causes", causes()),
        ("spool", spool()),
        ("source", source),
    ];
    let hooks = hooks.ok().map(|finding| ("hooks", finding));
    for (subject, finding) in needed.iter().chain(&optional).chain(&hooks) {
        let (verdict, text) =
            finding.as_ref().map_or_else(|remedy| ("MISSING", remedy), |found| ("ok", found));
        let _ = writeln!(std::io::stdout(), "{verdict:<8}{subject:<14}{text}");
    }
    Ok(if has_bpf { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
