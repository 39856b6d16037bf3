//! Attaches programs through perf events. These have no name in tracefs and end with their
//! descriptor, so nothing outlives the process.

use std::ffi::{CString, OsStr};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::{fs, io};

use sysbeam_perfevent::{Attr, PerfEvent, Scope, uapi};

/// Where a program can be attached.
#[derive(Clone, Debug)]
pub enum Site {
    Tracepoint(u32),
    /// At `offset` into a function, or at the address `offset` if there is no name.
    Kprobe {
        function: Option<String>,
        offset: u64,
        on_return: bool,
    },
    Uprobe {
        file: std::path::PathBuf,
        offset: u64,
        on_return: bool,
    },
}

/// Runs `program` at `site` until the descriptor is closed.
pub fn attach(site: &Site, program: BorrowedFd<'_>) -> io::Result<OwnedFd> {
    let mut attr = Attr::default();
    let mut probe = |source: &str, name: Option<&OsStr>, offset, on_return: bool| {
        let kind = fs::read_to_string(format!("/sys/bus/event_source/devices/{source}/type"))?;
        let name = name.map(|name| CString::new(name.as_bytes())).transpose()?;
        attr.type_ = kind.trim().parse().map_err(io::Error::other)?;
        attr.config = on_return.into();
        attr.__bindgen_anon_3.config1 = name.as_ref().map_or(0, |name| name.as_ptr() as u64);
        attr.__bindgen_anon_4.config2 = offset;
        io::Result::Ok(name)
    };
    let _name_in_attr = match site {
        Site::Kprobe { function, offset, on_return } => {
            probe("kprobe", function.as_deref().map(OsStr::new), *offset, *on_return)?
        }
        Site::Uprobe { file, offset, on_return } => {
            probe("uprobe", Some(file.as_os_str()), *offset, *on_return)?
        }
        Site::Tracepoint(id) => {
            (attr.type_, attr.config) = (uapi::PERF_TYPE_TRACEPOINT, u64::from(*id));
            None
        }
    };
    // The program runs on every CPU whichever the event counts on, and even if it never counts.
    attr.set_disabled(1);
    let cpu = nix::sched::sched_getcpu()? as u32;
    let event = PerfEvent::open(&attr, Scope::All, Some(cpu)).map_err(|error| error.cause)?;
    event.set_program(program)?;
    event.as_fd().try_clone_to_owned()
}
