//! Live sources of records: the BPF programs, their targets, and the launching of commands.

mod bpf;
mod drain;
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
pub use extension::{Extension, Joining, TracerMaps};
pub use launch::{Child, Command, Daemon, Identity, survive_size_limits};
pub use live::{Backend, Live, LiveOptions};
pub use output_file::{IfExists, OutputPlace, open_output};
pub use output_readers::Output;
pub use ptrace::{EntryTest, Injection, Occasions, Poke, Tampering};
pub use spool::SpoolOptions;
pub use start::now;
pub use sysbeam_stream::{Completion, Source};
pub use sysbeam_text::{Error, ErrorKind, Failing};
pub use target::{Cgroup, CpuList, Target};
