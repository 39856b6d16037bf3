//! The lines of `--print-sample`, which bear the names of the two tracepoints.

use sysbeam_decode::Invocation;
use sysbeam_stream::UNKNOWN_CPU;

use super::put_milliseconds;
use crate::buffer::{Buffer, Put};
use crate::escape::{Escapes, escape};

/// Shows the entry and the exit, as far as they were seen and have not been shown.
#[cold]
pub fn put_samples(out: &mut Buffer, call: &Invocation) {
    if call.call.is_request() {
        return;
    }
    let samples = [
        (
            "raw_syscalls:sys_enter ",
            call.entered,
            call.cpu,
            call.entry_was_seen() && !call.announced,
        ),
        (" raw_syscalls:sys_exit ", call.ended, call.exit_cpu, call.raw_result().is_some()),
    ];
    for (name, time, cpu, _) in samples.into_iter().filter(|(.., is_due)| *is_due) {
        out.put(name);
        put_milliseconds(out, time, 10);
        out.push(b' ');
        escape(out, call.task.name(), Escapes::Octal, &[]);
        out.push(b' ');
        out.put_int(call.task.pid);
        out.push(b'/');
        out.put_int(call.task.tid);
        if cpu != UNKNOWN_CPU {
            out.put(" [");
            out.put_int(cpu);
            out.push(b']');
        }
        out.end_line();
    }
}
