//! A live trace, through BPF or ptrace, as a source of records.

mod causes;
mod drain;
mod families;
mod feed;
mod live;
mod ptrace;
mod reaper;
pub mod requirements;
mod sock_diag;

pub use drain::OnSignal;
pub use live::{Backend, Live, LiveOptions};
pub use ptrace::{EntryTest, Injection, Occasions, Poke, Tampering};
