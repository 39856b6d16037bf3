//! What the pairer remembers of one thread.

use std::sync::Arc;

use sysbeam_stream::layout::*;
use sysbeam_stream::{Fragments, Payloads};

use crate::{Descriptor, Invocation, Signal, State, Verdict};

#[derive(Default)]
pub(crate) struct Thread {
    /// The current call, or the last one.
    pub invocation: Invocation,
    pub in_call: bool,
    pub verdict: Verdict,
    pub reported_blocked: bool,
    /// Signals seen at their sending, which show once the call is over, as a debugger sees them.
    pub held_signals: Vec<Signal>,
    /// The stack that came ahead of a signal.
    pub signal_frames: Vec<u8>,
    /// Payloads that came ahead of their record.
    pub fragments: Fragments,
    /// The source names a descriptor once, and after that refers to this copy by its fingerprint.
    names: [Option<(u32, Arc<Descriptor>)>; NAME_SLOTS],
}

impl Thread {
    /// Adds a record's payloads, and its fragments, to the call.
    #[inline]
    pub fn absorb(&mut self, sequence: u32, payloads: Payloads, is_exit: bool) {
        self.invocation.has_exited = is_exit;
        if !self.fragments.is_empty() {
            let fragments = self.fragments.take(sequence);
            self.add_payloads(Payloads(&fragments), is_exit);
        }
        if !payloads.0.is_empty() {
            self.add_payloads(payloads, is_exit);
        }
    }

    fn add_payloads(&mut self, payloads: Payloads, is_exit: bool) {
        for (head, body) in payloads {
            let call = &mut self.invocation;
            let of_exit = is_exit && head.flags & PAYLOAD_OF_ENTRY == 0;
            let snapshot = if of_exit { &mut call.at_exit } else { &mut call.at_entry };
            if head.kind == PAYLOAD_MEMORY {
                snapshot.add_memory(head.key, body, head.flags & PAYLOAD_CONTINUES != 0);
                continue;
            }
            let (number, fingerprint) = (head.key as i32, (head.key >> 32) as u32);
            if head.kind == PAYLOAD_FILE_STATE {
                snapshot.set_state(number, State::from_body(body));
                continue;
            }
            let slot = &mut self.names[number as usize % NAME_SLOTS];
            let descriptor = match head.kind {
                PAYLOAD_SAME_NAME => {
                    slot.as_ref().filter(|name| name.0 == fingerprint).map(|name| name.1.clone())
                }
                PAYLOAD_FILE => Descriptor::from_file(body).map(Arc::new),
                PAYLOAD_SOCKET => Descriptor::from_socket(body).map(Arc::new),
                _ => None,
            };
            let Some(descriptor) = descriptor else { continue };
            if head.kind != PAYLOAD_SAME_NAME && fingerprint != 0 {
                *slot = Some((fingerprint, descriptor.clone()));
            }
            snapshot.add_descriptor(number, descriptor);
        }
    }
}
