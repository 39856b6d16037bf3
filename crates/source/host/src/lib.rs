//! What the sources need of this machine: targets, commands, clocks, files, and the spool.

pub mod heap;
pub mod launch;
pub mod netlink;
mod output_file;
pub mod output_readers;
pub mod procfs;
mod programs;
pub mod services;
pub mod spool;
pub mod start;
mod target;

pub use launch::{Child, Command, Daemon, Identity, ending_signals, survive_size_limits};
pub use output_file::{IfExists, OutputPlace, open_output};
pub use output_readers::Output;
pub use programs::Program;
pub use spool::SpoolOptions;
pub use start::now;
use sysbeam_text::{Error, ErrorKind, Failing};
pub use target::{Cgroup, CpuList, Target};

/// Sets the calling thread's niceness, where that is allowed.
pub fn try_setting_niceness(niceness: i32) {
    let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), niceness);
}
