//! Stacks and addresses: the kernel copies them, and they get their names after the spool.

pub mod asleep;
mod kernel_names;
pub mod namer;
pub mod python;
mod timeline;
pub mod watch;
