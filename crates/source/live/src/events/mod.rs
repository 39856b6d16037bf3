//! Tracepoints, page faults and stacks, beside the calls.
//!
//! BPF programs send them through the calls' ring, so they share its order, its target and its
//! count of what is lost. After the spool, addresses get their names.

mod catalog;
mod event;
mod filter;
mod kernel_names;
mod namer;
mod options;
mod timeline;
mod watch;

#[allow(dead_code, reason = "much of it is only for the programs")]
pub(crate) mod layout {
    include!(concat!(env!("OUT_DIR"), "/event_plan.rs"));
}

use std::sync::Arc;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use sysbeam_perfevent::Hotplug;

pub use self::catalog::{Catalog, check_safe};
pub use self::event::{Event, Stacks};
use self::namer::Namer;
pub use self::options::EventOptions;
use self::watch::Watch;
use crate::bpf::{EventLinks, SharedStatus, Tracer};
use crate::{Error, LiveOptions};

/// The events of a running trace.
pub(crate) struct LiveEvents {
    _links: EventLinks,
    namer: Option<Namer>,
    /// Only if something is opened on each CPU.
    pub hotplug: Option<Hotplug>,
    status: Arc<SharedStatus>,
    /// How many types of event must be spent for nothing to be left to trace.
    spent_at: Option<u64>,
}

impl LiveEvents {
    /// Attaches the events, if any are asked for. The command must be held already.
    pub fn start(
        tracer: &Tracer,
        options: &LiveOptions,
        command: Option<u32>,
    ) -> Result<Option<LiveEvents>, Error> {
        let events = &options.events;
        if events.is_empty() {
            return Ok(None);
        }
        // Each event and each mapped file takes a descriptor.
        if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
            let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
        }
        if events.starts_switched_off() {
            tracer.status.switch_off();
        }
        let has_counters = events.events.iter().any(|event| !event.is_tracepoint());
        let hotplug = (has_counters || events.has_user_addresses()).then(Hotplug::now);
        let start_watch = || Watch::start(&options.target, command, events);
        let watch = events.has_user_addresses().then(start_watch).transpose()?;
        Ok(Some(LiveEvents {
            _links: tracer.attach_events(events)?,
            namer: Namer::new(events, watch),
            hotplug,
            status: tracer.status.clone(),
            spent_at: events.spent_at(),
        }))
    }

    /// Rewrites a batch of records, with names for the addresses in them.
    pub fn add_names(&mut self, batch: &mut Vec<u8>) {
        if let Some(namer) = &mut self.namer {
            namer.rewrite(batch);
        }
    }

    /// Whether all that was asked for has come.
    pub fn are_spent(&self) -> bool {
        self.spent_at.is_some_and(|all| self.status.spent_events() >= all)
    }
}
