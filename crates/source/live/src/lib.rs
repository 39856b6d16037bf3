//! Live sources of records: the BPF programs, their targets, and the launching of commands.

mod bpf;
mod drain;
mod error;
pub mod events;
mod extension;
mod feed;
mod launch;
mod live;
mod output_file;
mod output_readers;
pub mod procfs;
mod ptrace;
mod reaper;
pub mod requirements;
mod spool;
mod start;
mod target;

pub use bpf::{Drops, EventLinks, HookKind, RingLayout, RingSize};
pub use drain::{OnSignal, ending_signals};
pub use error::Error;
pub use extension::{Extension, Joining, TracerMaps};
pub use launch::{Child, Command, Daemon, Identity, survive_size_limits};
pub use live::{Backend, Live, LiveOptions};
pub use output_file::{IfExists, OutputPlace, open_output};
pub use output_readers::Output;
pub use ptrace::{EntryTest, Injection, Occasions, Poke, Tampering};
pub use spool::SpoolOptions;
pub use start::now;
pub use target::{Cgroup, CpuList, Target};

/// Where records come from. The first is a `Start`, and the last an `End` unless it was cut short.
pub trait Source {
    /// Waits for more whole records. None once there are no more.
    fn next_batch(&mut self) -> Result<Option<&[u8]>, Error>;

    /// Asks for the trace to end. The records up to its end still follow.
    fn stop(&mut self);

    /// Ends the trace if need be, and waits for the command unless a signal asked to leave.
    fn finish(self: Box<Self>) -> Result<Completion, Error>;
}

/// What sysbeam's exit status depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Completion {
    /// The command's status as `wait` gives it, if there was one and it has ended.
    pub command_status: Option<i32>,
    /// The signal that ended the trace while the command ran on.
    pub left_command_for: Option<i32>,
    /// The signal that ended the trace, if one did.
    pub signal: Option<i32>,
}
