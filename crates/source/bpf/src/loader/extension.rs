//! Lets other BPF programs, such as users' scripts, write into a live trace.

use std::ffi::OsStr;
use std::os::fd::OwnedFd;

use libbpf_rs::{Map, MapCore, Object};
use sysbeam_plan::Plan;

use super::preemption::HookKind;

/// Programs that share the tracer's maps.
pub trait Extension {
    /// Loads and attaches them, before the trace runs. They are detached when the result is
    /// dropped. An error is a whole message for the user.
    fn join(&mut self, trace: &mut Joining<'_>) -> sysbeam_text::Result<Box<dyn Send>>;

    /// Appends its last records.
    fn write_end(&mut self, records: &mut Vec<u8>, time: u64);
}

/// A trace that is about to start.
pub struct Joining<'a> {
    pub maps: TracerMaps<'a>,
    /// Not yet handed to the kernel.
    pub plan: &'a mut Plan,
    /// How the tracer's own hooks are attached.
    pub hooks: HookKind,
    /// The processes that are not traced, such as sysbeam itself.
    pub left_out: &'a [u32],
    /// What to tell the user.
    pub notices: &'a mut Vec<String>,
    /// The extension adds its programs, so that the kernel's skips of them are counted.
    pub programs: &'a mut Vec<OwnedFd>,
}

/// The maps that the tracer's headers declare.
pub struct TracerMaps<'a>(pub(crate) &'a Object);

impl TracerMaps<'_> {
    /// The map or the section of settings with this name. The compiler's own sections are private.
    pub fn named(&self, name: &OsStr) -> Option<Map<'_>> {
        let text = name.to_str()?;
        let is_shared = match text.strip_prefix(".rodata.") {
            Some(rest) => !rest.starts_with("cst") && !rest.starts_with("str"),
            None => !text.contains('.'),
        };
        self.0.maps().find(|map| is_shared && map.name() == name)
    }
}
