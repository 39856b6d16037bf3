//! A sample as perf script prints it.

use std::io::Write;

use sysbeam_perfdata::{Metadata, Mode, Sample};
use sysbeam_text::Put;
use sysbeam_text::escape_controls;

use super::Style;
use super::fields::*;
use crate::kernel::KernelNames;
use crate::machine::{Machine, ResolvedAddress};
use crate::text::NANOS;

const COMM_WIDTH: usize = 16;

/// A sample, with all that it takes to show it.
pub(super) struct Shown<'a> {
    pub sample: &'a Sample<'a>,
    pub comm: &'a [u8],
    pub style: &'a Style,
    pub machine: &'a Machine,
    pub metadata: &'a Metadata,
}

impl Shown<'_> {
    #[inline]
    fn has(&self, field: u16) -> bool {
        self.style.fields & field != 0
    }

    pub fn locate(&self, frame: (Mode, u64), then: impl FnOnce(ResolvedAddress<'_>)) {
        self.machine.locate(self.sample.origin.pid, frame, &self.metadata.features, then);
    }

    #[inline]
    pub fn print(&self, nanoseconds: bool, out: &mut Vec<u8>) {
        let sample = self.sample;
        self.origin(nanoseconds, out);
        if self.has(PERIOD) {
            out.put_padded(sample.period, 10, b' ');
            out.push(b' ');
        }
        if self.has(EVENT) {
            out.extend_from_slice(&self.style.label);
        }
        if self.has(TRACE) && !sample.raw.is_empty() {
            self.raw(out);
        }
        if self.has(ADDR) {
            _ = write!(out, "{:16x}", sample.address);
        }
        if self.has(IP) && self.style.with_callchain {
            out.push(b'\n');
            for frame in sample.callchain.frames(sample.mode) {
                out.push(b'\t');
                self.locate(frame, |place| self.place(place.offset, &place, out));
                out.push(b'\n');
            }
        } else if self.has(IP) {
            out.push(b' ');
            self.locate((sample.mode, sample.ip), |place| self.place(sample.ip, &place, out));
        }
        out.push(b'\n');
    }

    #[inline]
    fn origin(&self, nanoseconds: bool, out: &mut Vec<u8>) {
        let origin = &self.sample.origin;
        if self.has(COMM) {
            if !(self.style.with_callchain && self.has(IP)) {
                let length = out.len() + COMM_WIDTH.saturating_sub(self.comm.len());
                out.extend_from_slice(&[b' '; COMM_WIDTH]);
                out.truncate(length);
            }
            escape_controls(self.comm, out);
            out.push(b' ');
        }
        if self.has(PID) && self.has(TID) {
            _ = write!(out, "{:5}/{:<5} ", origin.pid as i32, origin.tid as i32);
        } else if self.has(PID | TID) {
            match if self.has(PID) { origin.pid } else { origin.tid } as i32 {
                id @ 0.. => out.put_padded(id as u64, 5, b' '),
                id => _ = write!(out, "{id:5}"),
            }
            out.push(b' ');
        }
        if self.has(CPU) {
            out.push(b'[');
            match origin.cpu {
                // Unknown, as perf shows it.
                u32::MAX => out.extend_from_slice(b"-01"),
                cpu => out.put_padded(cpu.into(), 3, b'0'),
            }
            out.extend_from_slice(b"] ");
        }
        if self.has(TIME) {
            out.put_padded(origin.time / NANOS, 5, b' ');
            out.push(b'.');
            match nanoseconds {
                true => out.put_padded(origin.time % NANOS, 9, b'0'),
                false => out.put_padded(origin.time % NANOS / 1000, 6, b'0'),
            }
            out.extend_from_slice(b": ");
        }
    }

    #[inline]
    fn raw(&self, out: &mut Vec<u8>) {
        let raw = self.sample.raw;
        if let Some(format) = &self.metadata.events()[self.sample.event].format {
            return format.print(
                raw,
                &KernelNames(&self.machine.kernel, &self.metadata.features),
                out,
            );
        }
        let text = &raw[..raw.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)];
        if !text.is_empty()
            && text.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
        {
            _ = write!(out, "raw=\"{}\"", text.escape_ascii());
        } else {
            out.extend_from_slice(b"raw=");
            raw.iter().for_each(|byte| _ = write!(out, "{byte:02x}"));
        }
    }

    fn place(&self, address: u64, place: &ResolvedAddress<'_>, out: &mut Vec<u8>) {
        _ = write!(out, "{address:16x}");
        if self.has(SYM) {
            out.push(b' ');
            escape_controls(place.symbol.map_or("[unknown]", |(name, _)| name).as_bytes(), out);
            if let Some((_, offset)) = place.symbol.filter(|_| self.has(SYMOFF)) {
                _ = write!(out, "+{offset:#x}");
            }
        }
        if self.has(DSO) {
            out.extend_from_slice(b" (");
            escape_controls(place.object.unwrap_or(b"[unknown]"), out);
            out.push(b')');
        }
    }
}
