//! `sysbeam doctor`

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use sysbeam_capture::requirements::{self, Finding};
use sysbeam_capture::{Cgroup, SpoolOptions};

use crate::cli;
use crate::failure::Failure;

const ABOUT: &str = "\
Shows what this kernel and user can do, and the remedy for the rest.

Examples:
  sysbeam doctor                          can this user trace with BPF?
  sysbeam doctor >/dev/null && echo yes   the same, in a script

The exit status is 0 if tracing with BPF works.";

#[derive(clap::Parser)]
#[command(bin_name = "sysbeam doctor", about = ABOUT)]
pub struct DoctorArgs {}

fn programs() -> Finding {
    requirements::check().map_err(|_| "not tried; mend what is missing above".to_owned())?;
    requirements::try_loading()
        .map(|()| "the kernel accepts them".into())
        .map_err(|error| error.to_string())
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

pub fn run(arguments: &[OsString]) -> Result<ExitCode, Failure> {
    let DoctorArgs {} = cli::parse(arguments)?;
    let needed = [
        ("kernel", requirements::kernel()),
        ("BTF", requirements::btf()),
        ("privilege", requirements::privilege()),
        ("BPF programs", programs()),
    ];
    let optional = [("cgroups", cgroups()), ("spool", spool())];
    for (subject, finding) in needed.iter().chain(&optional) {
        let (verdict, text) =
            finding.as_ref().map_or_else(|remedy| ("MISSING", remedy), |found| ("ok", found));
        let _ = writeln!(std::io::stdout(), "{verdict:<8}{subject:<14}{text}");
    }
    Ok(if needed.iter().all(|(_, finding)| finding.is_ok()) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
