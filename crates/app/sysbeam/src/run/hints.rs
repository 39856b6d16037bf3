//! Says at the start why a trace may show less than the user expects.

use sysbeam_host::services::hidden_processes;
use sysbeam_host::{Program, Target, procfs};

/// `-p` on a server's first process shows nothing of its workers.
pub fn of_children(target: &Target) -> Option<String> {
    let listed = [&target.processes[..], &target.threads].concat();
    if target.with_descendants || !listed.iter().any(|&pid| procfs::may_have_children(pid)) {
        return None;
    }
    let parents = procfs::parents();
    let ours = std::iter::successors(Some(std::process::id()), |pid| parents.get(pid).copied());
    let known = Vec::from_iter(ours.take(parents.len()).chain(target.excluded.iter().copied()));
    let untraced = parents.iter().filter(|(pid, parent)| {
        listed.contains(parent) && !listed.contains(pid) && !known.contains(pid)
    });
    match untraced.count() {
        0 => None,
        1 => Some("the target has a child, which is not traced; --children adds it".into()),
        count => Some(format!(
            "the target has {count} children, which are not traced; --children adds them"
        )),
    }
}

pub fn of_program(program: &Program) -> Option<String> {
    let name = match program {
        Program::Named(name) => name.display().to_string(),
        Program::At(paths) if paths.first()?.exists() => paths[0].display().to_string(),
        Program::At(paths) => format!("{} (no such file here)", paths[0].display()),
    };
    let (running, hidden) = program.processes();
    match (hidden.first(), running.is_empty(), hidden_processes()) {
        (Some(pid), ..) => Some(format!(
            "process {pid} may be running {name}; without CAP_SYS_PTRACE, it or its children may be missed"
        )),
        (_, true, Some(cause)) => Some(format!("found no process of {name} at the start; {cause}")),
        (_, true, None) => {
            Some(format!("found no process of {name} at the start; new ones are traced"))
        }
        _ => running.iter().find(|&&pid| program.is_only_in_arguments(pid)).map(|pid| {
            format!("process {pid} has {name} as its interpreter's argument; a later one is traced only if it is started by the script's #! line")
        }),
    }
}
