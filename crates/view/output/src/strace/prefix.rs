//! What comes before an event on its line: the thread, the time, the call's number and place.

use std::io::Write;

use sysbeam_decode::{Invocation, Task};

use super::Role;
use super::tracees::put_name;
use super::{Clock, PidPrefix, Precision, StraceSink};
use crate::buffer::Put;

const NANOS_PER_SECOND: u64 = 1_000_000_000;

fn put_fraction(out: &mut Vec<u8>, nanos: u64, digits: Precision) {
    if digits > 0 {
        out.push(b'.');
        out.put_padded(nanos / 10_u64.pow(9 - digits), digits as usize, b'0');
    }
}

/// Nanoseconds as seconds, of which the whole ones take at least `width` columns.
pub fn put_seconds(out: &mut Vec<u8>, nanos: u64, width: usize, digits: Precision) {
    out.put_padded(nanos / NANOS_PER_SECOND, width, b' ');
    put_fraction(out, nanos % NANOS_PER_SECOND, digits);
}

impl StraceSink {
    /// Begins a line about `task`, and about `call` unless it is for a signal or an exit.
    pub(super) fn begin_line(&mut self, task: &Task, time: u64, call: Option<&Invocation>) {
        let (options, session, tracees) = (&self.options, &self.session, &self.tracees);
        let previous = self.last_line_time.replace(time).unwrap_or(time);
        let output = self.outputs.of(task.tid);
        output.interrupt();
        output.write(Role::Plain, |out| {
            let name = |out: &mut Vec<u8>| {
                if options.names_pids {
                    put_name(out, task, options.escapes);
                }
            };
            match options.pid_prefix {
                PidPrefix::Always => {
                    let start = out.len();
                    out.put_int(task.tid);
                    name(out);
                    out.resize((out.len() + 1).max(start + 6), b' ');
                }
                PidPrefix::WhileSeveral if !tracees.are_several() => {}
                PidPrefix::WhileSeveral | PidPrefix::Bracketed => {
                    out.put("[pid ");
                    out.put_padded(task.tid.into(), 5, b' ');
                    name(out);
                    out.put("] ");
                }
                PidPrefix::Never => {}
            }
            if options.shows_service {
                crate::task_text::put_service(out, task, session);
            }
            if let Some((clock, digits)) = options.absolute_time {
                let (seconds, nanos) = session.wall_time(time);
                match (clock == Clock::TimeOfDay)
                    .then(|| session.local_time((seconds, 0)))
                    .flatten()
                {
                    Some(it) => {
                        _ = write!(out, "{:02}:{:02}:{:02}", it.hour(), it.minute(), it.second())
                    }
                    None => out.put_int(seconds),
                }
                put_fraction(out, nanos.into(), digits);
                out.push(b' ');
            }
            if let Some(digits) = options.relative_time {
                let is_second = options.absolute_time.is_some();
                out.put(if is_second { "(+" } else { "" });
                put_seconds(out, time.saturating_sub(previous), 6, digits);
                out.put(if is_second { ") " } else { " " });
            }
            if options.shows_number {
                let last = || tracees.get(task.tid)?.last_call.filter(|_| options.sees_every_call);
                match call.map(|call| call.kernel_number()).or_else(last) {
                    Some(number) => _ = write!(out, "[{number:4}] "),
                    None => out.put("[????] "),
                }
            }
            if options.shows_ip {
                let abi = call.map(|call| call.abi).or(tracees.get(task.tid).map(|it| it.abi));
                let width = 2 * usize::from(abi.unwrap_or_default().word_size());
                let _ = match call {
                    Some(call) => write!(out, "[{:0width$x}] ", call.ip),
                    None => write!(out, "[{:?<width$}] ", ""),
                };
            }
        });
    }
}
