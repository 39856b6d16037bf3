//! Attaches programs through perf events. These have no name in tracefs and end with their
//! descriptor, so nothing outlives the process.

use std::ffi::{CString, OsStr};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::{fs, io};

use libbpf_rs::libbpf_sys::{PERF_FLAG_FD_CLOEXEC, PERF_TYPE_TRACEPOINT, perf_event_attr};

/// `_IOW('$', 8, __u32)`
const PERF_EVENT_IOC_SET_BPF: libc::Ioctl = 0x4004_2408;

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
    let mut attr =
        perf_event_attr { size: size_of::<perf_event_attr>() as u32, ..Default::default() };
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
            (attr.type_, attr.config) = (PERF_TYPE_TRACEPOINT, u64::from(*id));
            None
        }
    };
    // The program runs on every CPU whichever the event counts on, and even if it never counts.
    attr.set_disabled(1);
    // SAFETY: `attr` and the name that it points at outlive the call; the descriptor is new.
    let event = unsafe {
        let (any_task, cpu, no_group) = (-1, libc::sched_getcpu().max(0), -1);
        let flags = libc::c_ulong::from(PERF_FLAG_FD_CLOEXEC);
        match libc::syscall(libc::SYS_perf_event_open, &attr, any_task, cpu, no_group, flags) {
            ..0 => return Err(io::Error::last_os_error()),
            descriptor => OwnedFd::from_raw_fd(descriptor as i32),
        }
    };
    // SAFETY: this request takes a descriptor by value.
    match unsafe { libc::ioctl(event.as_raw_fd(), PERF_EVENT_IOC_SET_BPF, program.as_raw_fd()) } {
        0 => Ok(event),
        _ => Err(io::Error::last_os_error()),
    }
}
