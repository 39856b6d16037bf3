//! The saved BPF state, as bpftool would have shown it.

mod dump;
mod instruction;
mod list;
mod machine_code;
mod names;

pub(super) use dump::dump;
pub(super) use list::list;
pub(super) use names::program_type;
