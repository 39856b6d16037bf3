//! The line that says why a call was slow or failed.

use sysbeam_decode::{Invocation, Outcome, Split, call_of_waker};
use sysbeam_stream::layout::{CAUSE_READY, TcpHealth, WAKER_EXITING_THREAD, Waker};
use sysbeam_stream::{Cause, Why};
use sysbeam_text::{Escapes, escape, escape_controls};

use crate::buffer::Put;
use crate::perf::put_milliseconds;

/// Nanoseconds from which a time does not show as 0.000 ms.
const VISIBLE: u64 = 500;

fn put_time(out: &mut Vec<u8>, before: &str, nanoseconds: u64, after: &str) {
    out.put(before);
    put_milliseconds(out, nanoseconds, 5);
    out.put(" ms");
    out.put(after);
}

fn put_waker(out: &mut Vec<u8>, waker: &Waker) {
    out.put("woken by ");
    if let Some(interrupt) = waker.interrupt() {
        out.put("a ");
        out.put(interrupt);
        return out.put(" interrupt");
    }
    escape(out, waker.name(), Escapes::Octal, &[]);
    if waker.tid != 0 {
        out.push(b'/');
        out.put_int(waker.tid);
    }
    if waker.kind == WAKER_EXITING_THREAD {
        out.put(" as it exited");
    } else if let Some(call) = call_of_waker(waker) {
        out.put(" in ");
        out.put(call.name);
    }
}

/// The parts of one line, with semicolons between them.
struct Clauses<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
}

impl Clauses<'_> {
    fn next(&mut self) -> &mut Vec<u8> {
        if self.out.len() > self.start {
            self.out.put("; ");
        }
        self.out
    }

    fn cause(&mut self, cause: Option<Cause<&[u8]>>) {
        let Some(cause) = cause else { return };
        let out = self.next();
        out.put(if cause.is_certain { "" } else { "probably " });
        escape_controls(cause.text, out);
    }

    fn waits(&mut self, split: Split, why: Why) {
        let waker = why.woken_by();
        if split.sleep > 0 || split.io > 0 || waker.is_some() {
            let out = self.next();
            match (split.sleep, split.io) {
                (sleep, 0) => put_time(out, "slept ", sleep, ""),
                (0, io) => put_time(out, "waited ", io, " for I/O"),
                (sleep, io) => {
                    put_time(out, "slept ", sleep, "");
                    put_time(out, " and waited ", io, " for I/O");
                }
            }
            if let Some(function) = why.waited_in() {
                out.put(if split.sleep > 0 && split.io > 0 { ", longest in " } else { " in " });
                escape_controls(function, out);
            }
            if let Some(waker) = waker {
                out.put(", ");
                put_waker(out, &waker);
            }
        }
        if split.runqueue >= VISIBLE {
            put_time(self.next(), "", split.runqueue, " waiting for a CPU");
        }
    }

    fn tcp(&mut self, tcp: TcpHealth) {
        let out = self.next();
        put_time(out, "round trip ", u64::from(tcp.rtt_us) * 1000, ", ");
        out.put_int(tcp.retransmits);
        out.put(" retransmitted, send window ");
        out.put_int(tcp.send_window);
    }
}

/// Appends the line without its end, if there is something to say. Returns whether there was.
pub fn put_why(out: &mut Vec<u8>, indent: usize, call: &Invocation) -> bool {
    let (why, before) = (call.why(), out.len());
    if why.is_empty() {
        return false;
    }
    out.resize(before + indent, b' ');
    out.put("why: ");
    let mut clauses = Clauses { start: out.len(), out };
    // What is ready is the wait's outcome, so it follows the wait.
    clauses.cause(why.cause().filter(|cause| cause.kind != CAUSE_READY));
    if let Some(split) = call.split() {
        clauses.waits(split, why);
    } else if let Some(function) = why.waited_in() {
        let out = clauses.next();
        let goes_on = matches!(call.outcome, Outcome::Pending | Outcome::Detached);
        out.put(if goes_on { "waiting in " } else { "waited in " });
        escape_controls(function, out);
    }
    clauses.cause(why.cause().filter(|cause| cause.kind == CAUSE_READY));
    if let Some(tcp) = why.tcp() {
        clauses.tcp(tcp);
    }
    let has_any = clauses.out.len() > clauses.start;
    if !has_any {
        out.truncate(before);
    }
    has_any
}
