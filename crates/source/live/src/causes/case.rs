//! What a finder of causes is given, and what it gives back.

use std::fs;

use sysbeam_decode::Invocation;
use sysbeam_stream::layout::{PAYLOAD_FIRST_EVIDENCE, Payload, WhyRecord};
use sysbeam_stream::{Cause, RecordBuilder, Why};
use zerocopy::IntoBytes;

/// Knows one family of causes. It runs on the thread that decodes, some time after the event, so
/// it must never block, and whatever it looks up is only probable.
#[allow(unused_variables)]
pub trait Finder {
    /// For a call that has failed, or for which the hooks have sent evidence.
    fn at_exit(&mut self, case: &Case, findings: &mut Findings) {}

    /// Once for a call that is blocked, and that its thread has just been seen in.
    fn while_blocked(&mut self, case: &Case, findings: &mut Findings) {}
}

pub struct Case<'a> {
    pub call: &'a Invocation,
    /// The payloads of `add_evidence` in the hooks' `causes.h`. Empty for a blocked call.
    pub evidence: Why<'a>,
    /// False with ptrace, where a lack of evidence means nothing.
    pub has_hooks: bool,
}

/// What is found about one call.
#[derive(Default)]
pub struct Findings {
    payloads: Vec<u8>,
    cause: Option<Cause>,
}

impl Findings {
    /// Starts over, with those of the hooks' payloads that are finished already.
    pub(super) fn begin(&mut self, evidence: Why) {
        self.payloads.clear();
        self.cause = None;
        for (head, body) in evidence.0.filter(|(head, _)| head.kind < PAYLOAD_FIRST_EVIDENCE) {
            self.add(head.kind, head.key, body);
        }
    }

    /// Adds a payload of a kind in `why.h`.
    pub fn add(&mut self, kind: u16, key: u64, body: &[u8]) {
        self.payloads.extend(Payload { size: body.len() as u32, kind, flags: 0, key }.as_bytes());
        self.payloads.extend(body);
        self.payloads.resize(self.payloads.len().next_multiple_of(8), 0);
    }

    /// Looks for the cause, unless an earlier finder has found it.
    pub fn blame(&mut self, find: impl FnOnce() -> Option<Cause>) {
        self.cause = self.cause.take().or_else(find);
    }

    /// Appends the record, unless there is nothing to say.
    pub(super) fn write(&self, record: &WhyRecord, out: &mut Vec<u8>) -> bool {
        if self.payloads.is_empty() && self.cause.is_none() {
            return false;
        }
        let mut builder = RecordBuilder::new(out, record);
        builder.bytes(&self.payloads);
        if let Some(cause) = &self.cause {
            cause.write(&mut builder);
        }
        true
    }
}

/// Whether the call's thread is asleep in a call with the same number, from the same place.
pub fn is_still_waiting(call: &Invocation) -> bool {
    // Reading the file would wait for a lock that an exec holds.
    if call.call.executes {
        return false;
    }
    // The number, six arguments, the stack pointer and the instruction pointer; or "running".
    let now = fs::read_to_string(format!("/proc/{}/syscall", call.task.tid)).unwrap_or_default();
    let mut words = now.split_whitespace();
    let number = words.next().and_then(|number| number.parse().ok());
    let registers = words.filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    // A 32-bit call is given only the low halves.
    let expected = call.registers.iter().chain([&call.sp, &call.ip]).map(|word| *word as u32);
    number == Some(call.kernel_number()) && registers.map(|word| word as u32).eq(expected)
}
