//! Tracepoints, page faults and stacks, beside the calls.
//!
//! BPF programs send them through the calls' ring, so they share its order, its target and its
//! count of what is lost. After the spool, addresses get their names.

pub(crate) mod attach;
mod catalog;
pub(crate) mod event;
pub(crate) mod layout;
pub(crate) mod of_calls;
pub(crate) mod options;

use std::sync::Arc;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use sysbeam_perfevent::Hotplug;

use self::attach::EventLinks;
pub use self::catalog::{Catalog, check_safe};
pub use self::event::{Event, Stacks};
pub use self::options::EventOptions;
use crate::Error;
use crate::loader::loaded::Loaded;
use crate::loader::mapped::SharedStatus;
use crate::loader::preemption::Choice;
use crate::loader::settings::Settings;
use crate::stacks::asleep::SleepWatch;
use crate::stacks::namer::Namer;
use crate::stacks::watch::Watch;

/// The events of a running trace.
pub struct LiveEvents {
    _links: EventLinks,
    _sleep_watch: Option<SleepWatch>,
    namer: Option<Namer>,
    /// Only if something is opened on each CPU.
    pub hotplug: Option<Hotplug>,
    status: Arc<SharedStatus>,
    /// How many types of event must be spent for nothing to be left to trace.
    spent_at: Option<u64>,
}

impl LiveEvents {
    pub(crate) fn start(
        loaded: &Loaded,
        settings: &Settings,
        command: Option<u32>,
        hooks: &Choice,
    ) -> Result<Option<LiveEvents>, Error> {
        let events = settings.events;
        if events.is_empty() {
            return Ok(None);
        }
        // Each event and each mapped file takes a descriptor.
        if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
            let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
        }
        if events.starts_switched_off() {
            loaded.status.switch_off();
        }
        let has_counters = events.events.iter().any(|event| !event.is_tracepoint());
        let hotplug = (has_counters || events.has_user_addresses()).then(Hotplug::now);
        let start_watch = || Watch::start(loaded, settings.target, command, events);
        let watch = events.has_user_addresses().then(start_watch).transpose()?;
        Ok(Some(LiveEvents {
            _links: EventLinks::new(loaded, events, hooks)?,
            _sleep_watch: SleepWatch::start(loaded)?,
            namer: Namer::new(events, watch),
            hotplug,
            status: loaded.status.clone(),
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
