//! The lines of `--print-sample`, which bear the names of the two tracepoints.

use sysbeam_decode::{Invocation, Task};
use sysbeam_stream::UNKNOWN_CPU;
use sysbeam_text::{Escapes, escape};

use super::put_milliseconds;
use crate::buffer::{Buffer, Put};

fn put_sample(out: &mut Buffer, name: &str, time: u64, task: &Task, cpu: u16) {
    out.put(name);
    put_milliseconds(out, time, 10);
    out.push(b' ');
    escape(out, task.name(), Escapes::Octal, &[]);
    out.push(b' ');
    out.put_int(task.pid);
    out.push(b'/');
    out.put_int(task.tid);
    if cpu != UNKNOWN_CPU {
        out.put(" [");
        out.put_int(cpu);
        out.push(b']');
    }
    out.end_line();
}

/// Shows the entry and the exit, as far as they were seen and have not been shown.
#[cold]
pub fn put_samples(out: &mut Buffer, call: &Invocation) {
    if call.call.is_request() {
        return;
    }
    if call.entry_was_seen() && !call.announced {
        let task = call.before_exec.unwrap_or(call.task);
        put_sample(out, "raw_syscalls:sys_enter ", call.entered, &task, call.cpu);
    }
    if call.raw_result().is_some() {
        put_sample(out, " raw_syscalls:sys_exit ", call.ended, &call.task, call.exit_cpu);
    }
}
