//! Stacks and addresses: the kernel copies them, and they get their names after the spool.

mod kernel_names;
pub mod namer;
mod timeline;
pub mod watch;
