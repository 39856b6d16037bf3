//! Puts the features together for one trace.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use libbpf_rs::ObjectBuilder;
use sysbeam_host::Target;
use sysbeam_plan::{Plan, Sieve};
use sysbeam_stream::layout::{EndRecord, RECORD_END};
use sysbeam_stream::{RecordBuilder, header};
use sysbeam_text::Error;
use zerocopy::IntoBytes;

use crate::counts::{self, CountsReader};
use crate::events::LiveEvents;
use crate::loader::binding::Loops;
use crate::loader::extension::TracerMaps;
use crate::loader::hooks::{self, Links};
use crate::loader::loaded::{Loaded, set_up_maps};
use crate::loader::log::{self, BpfFailing};
use crate::loader::mapped::SharedStatus;
use crate::loader::offsets::KernelLayout;
use crate::loader::preemption::Choice;
use crate::loader::requirements::Finding;
use crate::loader::settings::Settings;
use crate::loader::{binding, config, offsets, sites};
use crate::ring::size::{RingLayout, RingSize};
use crate::ring::{self, Rings};
use crate::stages::census::{self, Census};
use crate::stages::skips::{self, Witnesses};
use crate::tasks::services::ServiceLists;
use crate::{calls, causes, events, sieve, tasks, uring};

/// The loaded programs and their maps.
pub struct Tracer {
    loaded: Loaded,
    pub choice: Choice,
}

/// Loads every program without attaching any, to see whether this kernel takes them.
/// Says which hooks a trace would get, or what it would risk with them.
pub fn try_loading() -> Result<Finding, Error> {
    let size = RingSize::usual(0);
    let settings = Settings {
        target: &Target { threads: vec![1], ..Target::default() },
        sieve: &Sieve::default(),
        events: &Default::default(),
        ring: RingLayout::new(Some(1), size, size, false),
        hooks: None,
        drops: None,
        lossless: false,
        shows_requests: false,
        measures_cpu_time: true,
        finds_causes: false,
        reads_file_states: false,
        has_extension: false,
    };
    Ok(Tracer::load(&settings)?.choice.describe())
}

impl Tracer {
    pub fn load(settings: &Settings) -> Result<Tracer, Error> {
        log::collect();
        let kernel = offsets::read(&sites::tracepoint_types())?;
        let choice = Choice::make(settings.hooks, kernel.is_preemptible)?;
        let load = |loops| Tracer::load_for(settings, &kernel, &choice, loops);
        // Preemptible hooks mark Linux 7, whose later verifiers may refuse these loops again.
        let loaded = match kernel.is_preemptible {
            true => load(Loops::MayGoto).or_else(|_| load(Loops::Callback)),
            false => load(Loops::Callback),
        }?;
        Ok(Tracer { loaded, choice })
    }

    fn load_for(
        settings: &Settings,
        kernel: &KernelLayout,
        choice: &Choice,
        loops: Loops,
    ) -> Result<Loaded, Error> {
        let config = config::build(settings, kernel, choice.kind())?;
        let bytes = binding::object_for(settings, &config, kernel, loops);
        let mut opened =
            ObjectBuilder::default().open_memory(&bytes).bpf_failing_to("open the BPF programs")?;
        let object = &mut opened;
        set_up_maps(object, &[".rodata.config"], |map| map.set_initial_value(config.as_bytes()))?;
        let offsets = kernel.offsets.as_bytes();
        set_up_maps(object, &[".rodata.offsets"], |map| map.set_initial_value(offsets))?;
        calls::prepare(object, settings);
        crate::stacks::asleep::prepare(object, settings.events, &config);
        causes::prepare(object, kernel, settings.finds_causes);
        census::prepare(object, &config);
        counts::prepare(object, settings.sieve.counting)?;
        events::attach::prepare(object, settings.events, choice)?;
        ring::prepare(object, settings.ring)?;
        sieve::prepare(object, settings.sieve)?;
        skips::prepare(object, &config);
        tasks::prepare(object, settings.target)?;
        uring::prepare(object, settings.shows_requests && kernel.has_io_uring)?;

        let hooks = hooks::load(object, kernel, choice.kind())?;
        let loaded = Loaded::new(opened, hooks)?;
        sieve::hand_over(&loaded, settings.sieve)?;
        skips::locate_counts(&loaded)?;
        tasks::set_lists(&loaded, settings.target)?;
        Ok(loaded)
    }

    pub fn status(&self) -> &Arc<SharedStatus> {
        &self.loaded.status
    }

    pub fn maps(&self) -> TracerMaps<'_> {
        TracerMaps(&self.loaded.object)
    }

    pub fn rings(&self, layout: RingLayout) -> Result<Rings, Error> {
        Rings::new(&self.loaded, layout)
    }

    /// Attaches the events, if any are asked for. The `command` must be held already.
    pub fn events(
        &self,
        settings: &Settings,
        command: Option<u32>,
    ) -> Result<Option<LiveEvents>, Error> {
        LiveEvents::start(&self.loaded, settings, command, &self.choice)
    }

    /// Attaches the hooks. They stay for as long as the links do.
    pub fn attach(&self, plan: &Plan) -> Result<Links, Error> {
        calls::set_plan(&self.loaded, plan)?;
        hooks::attach(&self.loaded.hooks, self.choice.tracefs())
    }

    pub fn counts(&self, sieve: &Sieve) -> Result<Option<CountsReader>, Error> {
        sieve.counting.map_or(Ok(None), |counting| CountsReader::new(&self.loaded, counting))
    }

    pub fn census(&self, sieve: &Sieve) -> Result<Option<Census>, Error> {
        Census::new(&self.loaded, sieve.least_duration())
    }

    /// `more` are the programs of an extension.
    pub fn witnesses(&self, more: Vec<OwnedFd>) -> Result<Witnesses, Error> {
        Witnesses::new(&self.loaded, more)
    }

    /// Marks a held command. Nothing of it shows before its exec.
    pub fn mark_command(&self, pidfd: BorrowedFd, is_awaited: bool) -> Result<(), Error> {
        tasks::mark_command(&self.loaded, pidfd, is_awaited)
    }

    /// Whether the process behind `pidfd` is the target's.
    pub fn is_marked(&self, pidfd: BorrowedFd) -> bool {
        tasks::is_marked(&self.loaded, pidfd)
    }

    /// Takes in the target's running tasks, and returns how many were marked.
    pub fn walk_tasks(&self, target: &Target) -> Result<u64, Error> {
        tasks::walk(&self.loaded, target)
    }

    /// The lists of the target's cgroups, if it has any. They are empty until they are updated.
    pub fn service_lists(&self, target: &Target) -> Result<Option<ServiceLists>, Error> {
        ServiceLists::new(&self.loaded, target)
    }

    /// Appends the records that close the stream.
    pub fn write_end(&self, records: &mut Vec<u8>, time: u64) {
        uring::end_requests(&self.loaded, records, time);
        calls::write_lost_ends(&self.loaded, records, time);
        let (lost, skipped_runs) = (self.status().lost(), self.status().uncertain());
        RecordBuilder::new(
            records,
            &EndRecord { header: header(RECORD_END, time), lost, skipped_runs },
        );
    }
}
