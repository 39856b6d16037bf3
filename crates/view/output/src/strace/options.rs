//! The choices that strace's options make about its output.

use sysbeam_abi::Abi;
use sysbeam_decode::{Detail, Task};
use sysbeam_text::Escapes;

use super::{Palette, SummaryTable};
use crate::text::{ConstantStyle, Labels};

/// How many digits of a second are shown: 0, 3, 6 or 9.
pub type Precision = u32;

/// How a line's time is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    TimeOfDay,
    SinceEpoch,
}

/// When a line begins with its thread's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PidPrefix {
    Never,
    /// `[pid    12] `, while more than one thread is traced.
    WhileSeveral,
    /// The same, always.
    Bracketed,
    /// `12    `
    Always,
}

/// The messages that are left out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quiet {
    pub attach: bool,
    pub exit: bool,
    pub personality: bool,
    pub thread_execve: bool,
}

/// A set of numbers, such as descriptors or signals.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NumberSet {
    pub listed: Vec<u32>,
    /// The set is all that are not listed.
    pub is_inverted: bool,
}

impl NumberSet {
    pub fn all() -> NumberSet {
        NumberSet { listed: Vec::new(), is_inverted: true }
    }

    pub fn contains(&self, number: u32) -> bool {
        self.listed.contains(&number) != self.is_inverted
    }

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty() && !self.is_inverted
    }
}

/// A thread that was running before the trace began.
#[derive(Clone, Copy, Debug)]
pub struct AttachedThread {
    pub task: Task,
    /// Its id as it sees it itself.
    pub own_tid: u32,
    /// The inode of its PID namespace, or 0 if that is the tracer's.
    pub pid_namespace: u32,
}

/// How the lines look.
pub struct StraceOptions {
    /// How much is shown of the call with this number; for None, only its registers.
    pub detail_of: Box<dyn Fn(Abi, i64) -> Option<Detail>>,
    /// Where results are aligned.
    pub column: usize,
    pub escapes: Escapes,
    pub constants: ConstantStyle,
    pub labels: Labels,
    pub palette: Option<Palette>,
    pub pid_prefix: PidPrefix,
    /// Follow the id of a traced thread with its name.
    pub names_pids: bool,
    /// Follow an id of another PID namespace with the tracer's.
    pub translates_pids: bool,
    pub absolute_time: Option<(Clock, Precision)>,
    pub relative_time: Option<Precision>,
    pub call_time: Option<Precision>,
    pub shows_service: bool,
    pub shows_ip: bool,
    pub shows_number: bool,
    pub shows_argument_names: bool,
    /// No call is left out, so the last one seen of a thread is the last that it made.
    pub sees_every_call: bool,
    pub quiet: Quiet,
    /// The signals whose deaths are shown.
    pub signals: NumberSet,
    /// The descriptors whose data is dumped.
    pub dumped_reads: NumberSet,
    pub dumped_writes: NumberSet,
    /// False if only the summary is shown.
    pub shows_lines: bool,
    pub summary: Option<SummaryTable>,
    /// After so many calls the trace ends, which is then said.
    pub call_limit: Option<u64>,
    /// For each id that was attached to, the threads that it stood for.
    pub attached: Vec<(u32, Vec<AttachedThread>)>,
    /// How many frames of each stack are shown; 0 without `-k`.
    pub frame_limit: usize,
    /// With source lines and inlined functions.
    pub shows_sources: bool,
    pub shows_causes: bool,
}

impl StraceOptions {
    /// As strace without options, but for how much of each call shows.
    pub fn showing(detail: Detail) -> StraceOptions {
        StraceOptions {
            detail_of: Box::new(move |_, _| Some(detail)),
            column: 40,
            escapes: Escapes::Octal,
            constants: ConstantStyle::Names,
            labels: Labels::default(),
            palette: None,
            pid_prefix: PidPrefix::Never,
            names_pids: false,
            translates_pids: false,
            absolute_time: None,
            relative_time: None,
            call_time: None,
            shows_service: false,
            shows_ip: false,
            shows_number: false,
            shows_argument_names: false,
            sees_every_call: true,
            quiet: Quiet::default(),
            signals: NumberSet::all(),
            dumped_reads: NumberSet::default(),
            dumped_writes: NumberSet::default(),
            shows_lines: true,
            summary: None,
            call_limit: None,
            attached: Vec::new(),
            frame_limit: 0,
            shows_sources: false,
            shows_causes: false,
        }
    }
}
