//! The hexadecimal dumps of what a call has read or written.

use std::io::Write;

use sysbeam_abi::{Call, DataShape, Flow, Int};
use sysbeam_decode::{Invocation, Outcome, Snapshot};

use super::StraceOptions;
use crate::buffer::{Buffer, HEX_DIGITS, Put};

const BYTES_PER_LINE: usize = 16;
/// The most buffers, and messages, that the kernel takes in one call.
const MOST_VECTORS: u64 = 1024;

/// Which way a call moves data through the descriptor that is its first argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    Read,
    Write,
}

fn kind(call: &Call) -> Option<(Transfer, DataShape)> {
    let transfer = match call.traffic.flows[0]? {
        Flow::Read => Transfer::Read,
        Flow::Written => Transfer::Write,
    };
    Some((transfer, call.traffic.shape?))
}

impl Transfer {
    /// None if the call has no data that can be dumped.
    pub fn of(call: &Call) -> Option<Transfer> {
        kind(call).map(|(transfer, _)| transfer)
    }
}

struct Dump<'a> {
    out: &'a mut Buffer,
    call: &'a Invocation,
    memory: &'a Snapshot,
    word: u64,
}

impl Dump<'_> {
    fn integer(&self, address: u64, size: u64) -> Option<u64> {
        let read = |memory: &Snapshot| Int::unsigned(size as u8).read(memory.read(address, size));
        [self.memory, &self.call.at_entry, &self.call.at_exit].into_iter().find_map(read)
    }

    /// The word at `index` in a structure.
    fn word(&self, address: u64, index: u64) -> Option<u64> {
        self.integer(address.wrapping_add(index * self.word), self.word)
    }

    fn bytes(&mut self, address: u64, length: u64) {
        // What a call sends is as good at its exit, where some calls are captured.
        let bytes = match self.memory.read(address, length) {
            [] => self.call.at_exit.read(address, length),
            bytes => bytes,
        };
        let digits = (64 - length.saturating_sub(1).leading_zeros()).div_ceil(4).max(5) as usize;
        for (index, line) in bytes.chunks(BYTES_PER_LINE).enumerate() {
            let _ = write!(self.out, " | {:0digits$x} ", index * BYTES_PER_LINE);
            for at in 0..BYTES_PER_LINE {
                let digit = |shift: u8| {
                    line.get(at)
                        .map_or(b' ', |byte: &u8| HEX_DIGITS[usize::from(byte >> shift & 15)])
                };
                self.out.put(if at == BYTES_PER_LINE / 2 { "  " } else { " " });
                self.out.extend([digit(4), digit(0)]);
            }
            self.out.put("  ");
            self.out.extend((0..BYTES_PER_LINE).map(|at| match line.get(at) {
                Some(&byte @ b' '..=b'~') => byte,
                Some(_) => b'.',
                None => b' ',
            }));
            self.out.put(" |");
            self.out.end_line();
        }
        let missing = length - bytes.len() as u64;
        if missing > 0 {
            let (plural, from) =
                (if missing == 1 { "" } else { "s" }, address.wrapping_add(length - missing));
            let _ = write!(
                self.out,
                " | <Cannot fetch {missing} byte{plural} from pid {} @{from:#x}>",
                self.call.task.tid
            );
            self.out.end_line();
        }
    }

    fn vector(&mut self, address: u64, count: u64, mut total: u64) -> Option<()> {
        for index in 0..count.min(MOST_VECTORS) {
            let length = self.word(address, 2 * index + 1)?.min(total);
            if length == 0 && total == 0 {
                break;
            }
            total -= length;
            if length > 0 {
                let _ = write!(self.out, " * {length} bytes in buffer {index}");
                self.out.end_line();
                self.bytes(self.word(address, 2 * index)?, length);
            }
        }
        Some(())
    }

    /// A `msghdr` has the buffers in its third word, and their number in its fourth.
    fn message(&mut self, address: u64, total: u64) -> Option<()> {
        self.vector(self.word(address, 2)?, self.word(address, 3)?, total)
    }

    /// An `mmsghdr` is the seven words of a `msghdr`, and the message's length in an eighth.
    fn messages(&mut self, address: u64, count: u64, transfer: Transfer) -> Option<()> {
        for index in 0..count.min(MOST_VECTORS) {
            let message = address.wrapping_add(index * 8 * self.word);
            let buffers = self.word(message, 3)?;
            let _ = write!(self.out, " = {buffers} buffers in vector {index}");
            self.out.end_line();
            let total = match transfer {
                Transfer::Read => self.integer(message.wrapping_add(7 * self.word), 4)?,
                Transfer::Write => u64::MAX,
            };
            self.message(message, total);
        }
        Some(())
    }
}

/// Dumps the call's data if its descriptor is one of those asked for.
pub fn dump(out: &mut Buffer, call: &Invocation, options: &StraceOptions) {
    if options.dumped_reads.is_empty() && options.dumped_writes.is_empty() {
        return;
    }
    let Some((transfer, shape)) = kind(call.call) else { return };
    let Some([descriptor, address, count]) = call.leading_arguments() else { return };
    let (descriptors, memory, total) = match (transfer, call.outcome) {
        (Transfer::Read, Outcome::Returned(total)) => (&options.dumped_reads, &call.at_exit, total),
        (Transfer::Read, _) => return,
        (Transfer::Write, _) => (&options.dumped_writes, &call.at_entry, u64::MAX),
    };
    if (descriptor as i32) < 0 || !descriptors.contains(descriptor as u32) {
        return;
    }
    let mut dump = Dump { out, call, memory, word: call.abi.word_size().into() };
    match (shape, call.outcome) {
        (DataShape::Bytes, _) => dump.bytes(address, count.min(total)),
        (DataShape::Vector, _) => _ = dump.vector(address, count, total),
        (DataShape::Message, _) => _ = dump.message(address, total),
        (DataShape::Messages, Outcome::Returned(count)) => {
            _ = dump.messages(address, count, transfer)
        }
        (DataShape::Messages, _) => {}
    }
}
