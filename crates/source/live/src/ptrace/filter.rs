//! The seccomp filter that stops a command only at the selected calls.

use libc::{BPF_ABS, BPF_JGE, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, sock_filter};
use sysbeam_abi::Abi;
use sysbeam_plan::layout::{CALL_MULTIPLEXES, CALL_SELECTED, CALLS_PER_ABI};
use sysbeam_plan::{Plan, call_index};

use crate::LiveOptions;
use sysbeam_host::procfs::status_field;

const AUDIT_ARCH_64BIT: u32 = 0x8000_0000;
/// Offsets in `seccomp_data`.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;

fn instruction(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { code: code as u16, jt, jf, k }
}

fn for_abi(plan: &Plan, abi_index: usize) -> Vec<sock_filter> {
    let table = Abi::HOST[abi_index].table();
    let stops_at = |number: i64| {
        plan.calls[call_index(abi_index, number)].flags & (CALL_SELECTED | CALL_MULTIPLEXES) != 0
            || table.call(number).is_some_and(|call| call.alters_thread)
    };
    let verdict = |stops| {
        instruction(
            BPF_RET,
            if stops { libc::SECCOMP_RET_TRACE } else { libc::SECCOMP_RET_ALLOW },
            0,
            0,
        )
    };
    let mut code = vec![instruction(BPF_LD | BPF_W | BPF_ABS, NUMBER, 0, 0)];
    // One test for each run of numbers that are treated alike.
    for number in
        (1..CALLS_PER_ABI as i64).filter(|&number| stops_at(number) != stops_at(number - 1))
    {
        code.extend([
            instruction(BPF_JMP | BPF_JGE, number as u32, 1, 0),
            verdict(stops_at(number - 1)),
        ]);
    }
    code.push(verdict(stops_at(-1)));
    code
}

/// Why this trace cannot have a filter.
///
/// A filter stays for good and is inherited, so every descendant must be traced for as long as it
/// lives. And a call that another filter refuses never gets to this one's stop.
fn obstacle(options: &LiveOptions, is_forked: bool) -> Option<&'static str> {
    let (target, injections) = (&options.target, &options.tampering.injections);
    let changes_user = target.command.as_ref().is_some_and(|command| command.identity.is_some());
    let obstacles = [
        (target.attaches(), "on a process that is already running"),
        (!target.inherit || target.detaches_at_exec, "unless all children are followed to the end"),
        (is_forked, "without --backend ptrace on this kernel"),
        (changes_user, "on a command that runs as another user"),
        (status_field("self", "Seccomp").as_deref() != Some("0"), "under another seccomp filter"),
        // A signal cannot be injected from the filter's stop.
        (injections.iter().any(|(_, it)| it.signal.is_some()), "when signals are injected"),
    ];
    obstacles.into_iter().find_map(|(holds, when)| holds.then_some(when))
}

/// The filter for a plan, if one was asked for, saves stops and is safe. It is too late for one
/// if the command `is_forked` already.
pub fn for_plan(
    plan: &Plan,
    options: &mut LiveOptions,
    is_forked: bool,
) -> Option<Vec<sock_filter>> {
    if !options.uses_seccomp || plan.calls.iter().all(|call| call.flags & CALL_SELECTED != 0) {
        return None;
    }
    if let Some(when) = obstacle(options, is_forked) {
        options.notices.push(format!("--seccomp-bpf has no effect {when}, so every call stops"));
        return None;
    }
    let native = for_abi(plan, 0);
    let mut code = vec![
        instruction(BPF_LD | BPF_W | BPF_ABS, ARCH, 0, 0),
        instruction(BPF_JMP | BPF_JSET, AUDIT_ARCH_64BIT, 1, 0),
        instruction(BPF_JMP | libc::BPF_JA, native.len() as u32, 0, 0),
    ];
    code.extend(native);
    match Abi::HOST.len() {
        // 32-bit Arm has no table to choose by.
        1 => code.push(instruction(BPF_RET, libc::SECCOMP_RET_TRACE, 0, 0)),
        count => code.extend(for_abi(plan, count - 1)),
    }
    Some(code)
}
