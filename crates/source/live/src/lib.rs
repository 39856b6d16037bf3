//! A live trace, through BPF or ptrace, as a source of records.

mod causes;
mod drain;
mod feed;
mod live;
mod ptrace;
mod reaper;
pub mod requirements;

pub use drain::OnSignal;
pub use live::{Backend, Live, LiveOptions};
pub use ptrace::{EntryTest, Injection, Occasions, Poke, Tampering};
pub use sysbeam_bpf::{Drops, Extension, HookKind, Joining, RingLayout, RingSize, events};
pub use sysbeam_host::*;
pub use sysbeam_stream::{Completion, Source};
pub use sysbeam_text::{Error, ErrorKind, Failing};
