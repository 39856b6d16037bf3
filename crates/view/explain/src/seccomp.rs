//! The seccomp profile that allows the calls of a trace, as Docker, Podman and Kubernetes take it.

use std::collections::BTreeSet;

use sysbeam_abi::Abi;

use crate::study::Study;

/// A signal brings these about, whether or not one came during the trace; and a program must be able to end.
const ALWAYS: [&str; 4] = ["exit", "exit_group", "restart_syscall", "rt_sigreturn"];

fn architecture(abi: Abi) -> &'static str {
    match abi {
        Abi::X86_64 => "SCMP_ARCH_X86_64",
        Abi::I386 => "SCMP_ARCH_X86",
        Abi::Aarch64 => "SCMP_ARCH_AARCH64",
    }
}

/// Why a trace that has begun so cannot give a profile.
pub fn objection(study: &Study) -> Option<&'static str> {
    match study.session.is_narrowed {
        _ if study.is_narrowed => Some(
            "the trace leaves out calls or threads; trace them all, with no selection or filter, and into one file",
        ),
        None => Some(
            "the recording does not say that it has all calls; make a new one with `sysbeam trace record`",
        ),
        Some(_) => None,
    }
}

/// The profile, or why there can be none.
pub fn profile(study: &Study) -> Result<String, String> {
    let end = study
        .end
        .filter(|end| !end.is_cut)
        .ok_or("the trace is cut short; trace the program again")?;
    if let Some(problem) = objection(study).map(String::from).or(sysbeam_output::loss_warning(&end))
    {
        return Err(problem);
    }
    let (mut names, mut architectures) = (BTreeSet::from(ALWAYS), BTreeSet::new());
    // A filter never sees the requests of io_uring, and of a multiplexer only the outside.
    for &(abi, number, _) in study.kinds.seen.iter().filter(|(.., call)| !call.is_request()) {
        match abi.table().call(number.into()).filter(|call| call.is_direct()) {
            Some(call) => names.insert(call.name),
            None => {
                return Err(format!(
                    "call {number} has no name that a profile could allow; a newer sysbeam may know it"
                ));
            }
        };
        architectures.insert(architecture(abi));
    }
    if architectures.is_empty() {
        return Err(
            "the trace has no calls; trace the program for longer, or from its start".into()
        );
    }
    let list = |names: BTreeSet<&str>, indent: &str| {
        Vec::from_iter(names.iter().map(|name| format!("{indent}\"{name}\""))).join(",\n")
    };
    // ENOSYS lets the C library fall back to an older call.
    Ok(format!(
        r#"{{
  "defaultAction": "SCMP_ACT_ERRNO",
  "defaultErrnoRet": {},
  "architectures": [
{}
  ],
  "syscalls": [
    {{
      "action": "SCMP_ACT_ALLOW",
      "names": [
{}
      ]
    }}
  ]
}}
"#,
        libc::ENOSYS,
        list(architectures, "    "),
        list(names, "        "),
    ))
}
