//! What the decoder remembers of a thread, or of a request of io_uring.

use std::sync::Arc;

use sysbeam_stream::layout::*;
use sysbeam_stream::{Fragments, Names, Payloads, Record};

use crate::{Descriptor, Invocation, Signal, State, Verdict};

#[derive(Default)]
pub(crate) struct Caller {
    /// The current call, or the last one.
    pub invocation: Invocation,
    pub verdict: Verdict,
    pub reported_blocked: bool,
    /// Signals seen at their sending, which show once the call is over, as a debugger sees them.
    pub held_signals: Vec<Signal>,
    /// The stack that came ahead of a signal.
    pub signal_frames: Vec<u8>,
    names: Names<Arc<Descriptor>>,
}

impl Caller {
    /// Adds a record's payloads, and its fragments, to the call.
    #[inline]
    pub fn absorb(&mut self, ahead: &Fragments, payloads: Payloads, is_exit: bool) {
        self.invocation.has_exited = is_exit;
        let pieces_of_entry = self.invocation.at_entry.piece_count();
        if !ahead.is_empty() {
            ahead.iter().for_each(|(_, payloads)| self.add_payloads(payloads, is_exit));
        }
        if !payloads.0.is_empty() {
            self.add_payloads(payloads, is_exit);
        }
        let call = &mut self.invocation;
        if is_exit && call.at_entry.piece_count() > pieces_of_entry {
            call.at_entry.correct_late_pieces(pieces_of_entry, &call.at_exit);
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
            let number = head.key as i32;
            if head.kind == PAYLOAD_FILE_STATE {
                snapshot.set_state(number, State::from_body(body));
                continue;
            }
            let descriptor = match head.kind {
                PAYLOAD_SAME_NAME => self.names.recall(&head).cloned(),
                PAYLOAD_FILE => Descriptor::from_file(body).map(Arc::new),
                PAYLOAD_SOCKET => Descriptor::of_known_socket(body),
                PAYLOAD_NAMESPACE => {
                    snapshot.namespaces.push((body.to_vec(), head.key));
                    None
                }
                PAYLOAD_INTERFACE => {
                    snapshot.add_interface(head.key as u32, body);
                    None
                }
                _ => None,
            };
            let Some(descriptor) = descriptor else { continue };
            if head.kind != PAYLOAD_SAME_NAME {
                self.names.remember(&head, || descriptor.clone());
            }
            snapshot.add_descriptor(number, descriptor);
        }
    }
}

impl Invocation {
    /// The call that one `Enter` record begins, with what that record alone says.
    pub fn entered_by(record: &[u8]) -> Option<Invocation> {
        let Ok(Record::Enter(entry, payloads)) = Record::parse(record) else { return None };
        let mut thread = Caller::default();
        thread.invocation.begin(&entry);
        thread.absorb(&Default::default(), payloads, false);
        Some(thread.invocation)
    }
}
