//! Entries and exits as samples of `raw_syscalls`, and back again.
//!
//! The sample holds what perf's own would. What else the record has follows in the raw data,
//! where perf does not look: nothing is stored twice.

use std::io;

use sysbeam_perfdata::attr::{flag, pmu, sample};
use sysbeam_perfdata::features::TracingData;
use sysbeam_perfdata::{Attr, Metadata, Mode, Origin, Sample};
use sysbeam_stream::layout::{EnterRecord, ExitRecord, Header, RECORD_ENTER, RECORD_EXIT};
use sysbeam_tracefmt::Layout;
use zerocopy::IntoBytes;

use crate::Output;

/// Tracepoint ids that no kernel reaches: it counts up from 1.
pub(crate) const ENTER_ID: u16 = 0xfff0;
pub(crate) const EXIT_ID: u16 = 0xfff1;
/// Where the ids of sysbeam's own events begin; the kernel's count up from 1.
const FIRST_SAMPLE_ID: u64 = 1 << 48;

/// The sizes of the two formats, and the offsets in the records from which the tails are copied.
const ENTER_SIZE: usize = 64;
const EXIT_SIZE: usize = 24;
const ENTER_REST: usize = std::mem::offset_of!(EnterRecord, sp);
const EXIT_REST: usize = std::mem::offset_of!(ExitRecord, off_cpu);

const COMMON: &str = "format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;
\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;

\tfield:long id;\toffset:8;\tsize:8;\tsigned:1;";
const ENTER_FORMAT: &str = "\tfield:unsigned long args[6];\toffset:16;\tsize:48;\tsigned:0;

print fmt: \"NR %ld (%lx, %lx, %lx, %lx, %lx, %lx)\", REC->id, REC->args[0], REC->args[1], \
REC->args[2], REC->args[3], REC->args[4], REC->args[5]";
const EXIT_FORMAT: &str = "\tfield:long ret;\toffset:16;\tsize:8;\tsigned:1;

print fmt: \"NR %ld = %ld\", REC->id, REC->ret";

/// Adds an event whose samples sysbeam makes, and gives its index.
pub(crate) fn add_event(metadata: &mut Metadata, name: Option<String>, attr: Attr) -> usize {
    let attr = Attr {
        sample_type: attr.sample_type
            | sample::IDENTIFIER
            | sample::IP
            | sample::TID
            | sample::TIME
            | sample::CPU,
        flags: attr.flags | flag::SAMPLE_ID_ALL | flag::USE_CLOCKID,
        clockid: libc::CLOCK_MONOTONIC as u32,
        ..attr
    };
    metadata.add_event(name, attr, vec![FIRST_SAMPLE_ID + metadata.events().len() as u64])
}

/// Adds an event that has no samples, for a recording that would have no event.
pub(crate) fn add_dummy(metadata: &mut Metadata) {
    let config = sysbeam_perfevent::uapi::PERF_COUNT_SW_DUMMY.into();
    add_event(metadata, None, Attr { pmu: pmu::SOFTWARE, config, ..Attr::default() });
}

pub(crate) fn tracepoint(id: u64) -> Attr {
    Attr {
        pmu: pmu::TRACEPOINT,
        config: id,
        period: 1,
        sample_type: sample::RAW,
        ..Attr::default()
    }
}

pub(crate) fn origin(header: &Header) -> Origin {
    // perf takes any other number for an index into its tables.
    let cpu = if header.cpu == sysbeam_stream::UNKNOWN_CPU {
        Origin::UNKNOWN.cpu
    } else {
        header.cpu.into()
    };
    Origin { pid: header.pid, tid: header.tid, time: header.time, cpu }
}

pub(crate) fn header_of(origin: &Origin, kind: u16, size: usize) -> Header {
    Header {
        size: size as u32,
        kind,
        cpu: origin.cpu as u16,
        time: origin.time,
        pid: origin.pid,
        tid: origin.tid,
    }
}

/// The indexes of the two events.
#[derive(Clone, Copy)]
pub(super) struct CallEvents {
    enter: usize,
    exit: usize,
}

fn put(
    event: usize,
    header: &Header,
    ip: u64,
    raw: &[u8],
    tail: &[u8],
    out: &mut Output,
) -> io::Result<()> {
    out.sample(
        &Sample { event, origin: origin(header), mode: Mode::User, ip, raw, ..Sample::default() },
        tail,
    )
}

fn common(id: u16, header: &Header) -> u64 {
    u64::from(header.tid) << 32 | u64::from(id)
}

impl CallEvents {
    pub fn add(metadata: &mut Metadata) -> CallEvents {
        let formats = [("sys_enter", ENTER_ID, ENTER_FORMAT), ("sys_exit", EXIT_ID, EXIT_FORMAT)]
            .map(|(name, id, rest)| {
                ("raw_syscalls".into(), format!("name: {name}\nID: {id}\n{COMMON}\n{rest}\n"))
            });
        metadata.add_formats(TracingData {
            layout: Layout::NATIVE,
            formats: formats.into(),
            strings: String::new(),
        });
        // The samples have the caller's address, so perf need not miss the kernel's symbols.
        let attr = |id: u16| Attr { flags: flag::EXCLUDE_KERNEL, ..tracepoint(id.into()) };
        let [enter, exit] = [ENTER_ID, EXIT_ID].map(|id| add_event(metadata, None, attr(id)));
        CallEvents { enter, exit }
    }

    /// A record too large for a sample gets one without a tail, and is carried whole.
    #[inline]
    pub fn enter(&self, entry: &EnterRecord, bytes: &[u8], out: &mut Output) -> io::Result<()> {
        let [a, b, c, d, e, f] = entry.args;
        let words = [
            common(ENTER_ID, &entry.header),
            entry.number as u64,
            a,
            b,
            c,
            d,
            e,
            f,
            entry.sequence.into(),
        ];
        let raw = &words.as_bytes()[..ENTER_SIZE + 4];
        if bytes.len() <= Output::MAX_RAW {
            return put(self.enter, &entry.header, entry.ip, raw, &bytes[ENTER_REST..], out);
        }
        put(self.enter, &entry.header, entry.ip, &raw[..ENTER_SIZE], &[], out)?;
        out.carry(bytes)
    }

    /// `number` and `ip` are those of its entry.
    #[inline]
    pub fn exit(
        &self,
        exit: &ExitRecord,
        (number, ip): (i32, u64),
        bytes: &[u8],
        out: &mut Output,
    ) -> io::Result<()> {
        let words = [
            common(EXIT_ID, &exit.header),
            number as u64,
            exit.result as u64,
            exit.sequence.into(),
        ];
        let raw = &words.as_bytes()[..EXIT_SIZE + 4];
        if bytes.len() <= Output::MAX_RAW && exit.flags == 0 {
            return put(self.exit, &exit.header, ip, raw, &bytes[EXIT_REST..], out);
        }
        put(self.exit, &exit.header, ip, &raw[..EXIT_SIZE], &[], out)?;
        out.carry(bytes)
    }
}

/// Appends the record that a sample of the event `id` was made from, if it has a tail.
#[inline]
pub(crate) fn restore(id: u64, sample: &Sample<'_>, out: &mut Vec<u8>) {
    let raw = sample.raw;
    if id == u64::from(ENTER_ID) && raw.len() > ENTER_SIZE + 4 {
        let (sequence, rest) = raw[ENTER_SIZE..].split_at(4);
        let header = header_of(&sample.origin, RECORD_ENTER, ENTER_REST + rest.len());
        for part in [
            header.as_bytes(),
            sequence,
            &raw[8..12],
            &raw[16..ENTER_SIZE],
            sample.ip.as_bytes(),
            rest,
        ] {
            out.extend_from_slice(part);
        }
    } else if id == u64::from(EXIT_ID) && raw.len() > EXIT_SIZE + 4 {
        let (sequence, rest) = raw[EXIT_SIZE..].split_at(4);
        let header = header_of(&sample.origin, RECORD_EXIT, EXIT_REST + rest.len());
        for part in [header.as_bytes(), sequence, &[0; 4], &raw[16..EXIT_SIZE], rest] {
            out.extend_from_slice(part);
        }
    }
}
