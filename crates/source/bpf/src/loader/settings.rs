//! What a trace asks of the programs.

use sysbeam_host::Target;
use sysbeam_plan::Sieve;

use super::preemption::{Drops, HookKind};
use crate::events::options::EventOptions;
use crate::ring::size::RingLayout;

pub struct Settings<'a> {
    pub target: &'a Target,
    pub sieve: &'a Sieve,
    pub events: &'a EventOptions,
    pub ring: RingLayout,
    /// None leaves the choice to the kernel's preemption.
    pub hooks: Option<HookKind>,
    pub drops: Option<Drops>,
    pub lossless: bool,
    pub shows_requests: bool,
    pub measures_cpu_time: bool,
    pub finds_causes: bool,
    pub reads_file_states: bool,
    /// Other programs, such as scripts, will share the maps.
    pub has_extension: bool,
}
