//! Reads and writes the payloads of a `why_record`.

use zerocopy::FromBytes;

use crate::layout::*;
use crate::{Payloads, RecordBuilder, until_nul};

/// What is known of why a call was slow or failed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Why<'a>(pub Payloads<'a>);

/// What stood in a call's way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause<Text = Vec<u8>> {
    /// One of the `CAUSE_` kinds.
    pub kind: u64,
    /// Without "probably", which a line adds. It may hold any bytes of a path or a name.
    pub text: Text,
    /// False for what was inferred, or looked up afterwards.
    pub is_certain: bool,
    /// The text has more of the program's data than paths and numbers, so `--no-payloads` drops it.
    pub quotes_data: bool,
}

const CAUSE_NAMES: &[(u64, &str)] = &[
    (CAUSE_CAPABILITY, "capability"),
    (CAUSE_SECCOMP, "seccomp"),
    (CAUSE_PERMISSIONS, "permissions"),
    (CAUSE_LSM, "lsm"),
    (CAUSE_LIMIT, "limit"),
    (CAUSE_MISSING, "missing"),
    (CAUSE_READ_ONLY, "read_only"),
    (CAUSE_NETWORK, "network"),
    (CAUSE_HOLDER, "holder"),
    (CAUSE_READY, "ready"),
];

impl Cause {
    /// One that the kernel was seen to act on.
    pub fn certain(kind: u64, text: impl Into<Vec<u8>>) -> Cause {
        Cause { kind, text: text.into(), is_certain: true, quotes_data: false }
    }

    /// One that was inferred, or looked up afterwards.
    pub fn probable(kind: u64, text: impl Into<Vec<u8>>) -> Cause {
        Cause { is_certain: false, ..Cause::certain(kind, text) }
    }

    pub fn write(&self, record: &mut RecordBuilder) {
        let flags = (u16::from(self.is_certain) * CAUSE_IS_CERTAIN)
            | (u16::from(self.quotes_data) * CAUSE_QUOTES_DATA);
        record.payload(PAYLOAD_CAUSE, flags, self.kind, &self.text);
    }
}

impl<Text> Cause<Text> {
    /// What JSON and filters call its kind.
    pub fn kind_name(&self) -> &'static str {
        CAUSE_NAMES.iter().find(|(kind, _)| *kind == self.kind).map_or("unknown", |(_, name)| name)
    }
}

impl Waker {
    /// The kind of interrupt that it is, unless it is a thread.
    pub fn interrupt(&self) -> Option<&'static str> {
        Some(match self.kind {
            WAKER_THREAD | WAKER_EXITING_THREAD => return None,
            WAKER_TIMER => "timer",
            WAKER_NETWORK => "network",
            WAKER_BLOCK => "block",
            WAKER_HARDWARE => "hardware",
            WAKER_SOFTWARE => "software",
            _ => "unknown",
        })
    }

    pub fn name(&self) -> &[u8] {
        until_nul(&self.comm)
    }
}

impl<'a> Why<'a> {
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0.0.is_empty()
    }

    /// The structure with which the payload of this kind begins.
    #[inline]
    pub fn read<T: FromBytes>(self, kind: u16) -> Option<T> {
        T::read_from_prefix(self.0.body_of(kind)?).ok().map(|(value, _)| value)
    }

    pub fn waits(self) -> Option<Waits> {
        self.read(PAYLOAD_WAITS)
    }

    /// The kernel function of the longest wait.
    pub fn waited_in(self) -> Option<&'a [u8]> {
        self.0.body_of(PAYLOAD_WAITED_IN)
    }

    pub fn woken_by(self) -> Option<Waker> {
        self.read(PAYLOAD_WAKER)
    }

    pub fn cause(mut self) -> Option<Cause<&'a [u8]>> {
        let (head, text) = self.0.find(|(head, _)| head.kind == PAYLOAD_CAUSE)?;
        let [is_certain, quotes_data] =
            [CAUSE_IS_CERTAIN, CAUSE_QUOTES_DATA].map(|flag| head.flags & flag != 0);
        Some(Cause { kind: head.key, text, is_certain, quotes_data })
    }

    /// What a blocked call waits for, as a `HELD_` kind, and the ids of those who probably hold it.
    pub fn holders(mut self) -> Option<(u64, Vec<u32>)> {
        let (head, ids) = self.0.find(|(head, _)| head.kind == PAYLOAD_HOLDERS)?;
        Some((head.key, ids.as_chunks().0.iter().map(|id| u32::from_le_bytes(*id)).collect()))
    }

    pub fn tcp(self) -> Option<TcpHealth> {
        self.read(PAYLOAD_TCP)
    }
}
