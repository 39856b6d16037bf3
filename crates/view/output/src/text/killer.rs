//! Who killed a process, inside the line of its end.

use sysbeam_stream::layout::*;
use sysbeam_stream::until_nul;
use sysbeam_text::{Escapes, escape};

use crate::buffer::Put;

const SIGKILL: u32 = 9;
const SIGXFSZ: u32 = 25;

fn put_sender(out: &mut Vec<u8>, before: &str, killer: &Killer) {
    out.put(before);
    escape(out, until_nul(&killer.comm), Escapes::Octal, &[]);
    if killer.pid != 0 {
        out.push(b'/');
        out.put_int(killer.pid);
    }
}

/// ` (sent by watchdog/77)`
pub fn put_killer(out: &mut Vec<u8>, signal: u32, killer: &Killer) {
    match killer.kind {
        KILLER_PROCESS => put_sender(out, " (sent by ", killer),
        KILLER_CGROUP => put_sender(out, " (cgroup.kill, written by ", killer),
        KILLER_LIMIT if signal == SIGXFSZ => out.put(" (at its limit of file size, RLIMIT_FSIZE"),
        KILLER_LIMIT => out.put(" (at its limit of CPU time, RLIMIT_CPU"),
        KILLER_OOM => out.put(" (sent by the OOM killer"),
        // Of a fault or a broken pipe, that goes without saying.
        KILLER_KERNEL if signal == SIGKILL => out.put(" (sent by the kernel"),
        _ => return,
    }
    if killer.memory_limit != 0 {
        let unit =
            if killer.memory_limit.is_multiple_of(1 << 20) { (20, " MiB") } else { (10, " KiB") };
        out.put(", probably at the limit of ");
        out.put_int(killer.memory_limit >> unit.0);
        out.put(unit.1);
        out.put(" of cgroup ");
        escape(out, until_nul(&killer.cgroup), Escapes::Octal, &[]);
    }
    out.push(b')');
}
