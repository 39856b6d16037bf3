//! Attaching a hook to a classic tracepoint, through a perf event.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use libbpf_rs::libbpf_sys::bpf_map_create_opts;
use libbpf_rs::{MapCore, MapFlags, MapHandle, MapType};
use sysbeam_perfevent::{Attr, PerfEvent, Scope, uapi};
use sysbeam_tracefmt::tracefs::Tracefs;
use zerocopy::IntoBytes;

/// A classic tracepoint, and the last of its fields that the hook reads, with its offset.
#[derive(Clone, Copy)]
pub struct Tracepoint {
    pub system: &'static str,
    pub field: Option<(&'static str, usize)>,
}

/// A program runs at the tracepoint for as long as this lives, and a moment longer.
///
/// Whoever lets go of a tracepoint's perf event last waits a tenth of a second for the kernel. So a
/// BPF map holds the event too: when the map is closed, by a drop or by SIGKILL, one of the kernel's
/// own threads lets go of the event.
pub struct ClassicLink {
    // In this order.
    event: PerfEvent,
    _holder: MapHandle,
}

fn holder_of(event: &PerfEvent) -> libbpf_rs::Result<MapHandle> {
    let options =
        bpf_map_create_opts { sz: size_of::<bpf_map_create_opts>() as _, ..<_>::default() };
    let holder =
        MapHandle::create(MapType::PerfEventArray, Some("sysbeam_hook"), 4, 4, 1, &options)?;
    holder.update(0_u32.as_bytes(), event.as_fd().as_raw_fd().as_bytes(), MapFlags::ANY)?;
    Ok(holder)
}

impl ClassicLink {
    /// Opens the tracepoint `name`. An error is the cause with its remedy.
    pub fn open(tracefs: &Tracefs, point: Tracepoint, name: &str) -> Result<ClassicLink, String> {
        let format = tracefs.format(point.system, name).map_err(|cause| cause.to_string())?;
        if let Some((field, offset)) = point.field
            && format.field(field).is_none_or(|it| it.offset() != offset)
        {
            return Err(format!("{name} has other fields; a newer sysbeam may know this kernel"));
        }
        let mut attr = Attr::default();
        (attr.type_, attr.config) = (uapi::PERF_TYPE_TRACEPOINT, format.id().into());
        // The program runs for every task all the same.
        attr.set_disabled(1);
        let event = PerfEvent::open(&attr, Scope::Thread(0), None)
            .map_err(|cause| format!("cannot open the tracepoint {name}: {cause}"))?;
        let _holder =
            holder_of(&event).map_err(|cause| format!("cannot make a BPF map: {cause}"))?;
        Ok(ClassicLink { event, _holder })
    }

    pub fn run(self, program: BorrowedFd) -> std::io::Result<ClassicLink> {
        self.event.set_program(program).map(|()| self)
    }
}
