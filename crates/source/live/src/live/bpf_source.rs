//! Sets up a trace through BPF, in the right order.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use sysbeam_bpf::events::LiveEvents;
use sysbeam_bpf::{
    Census, ColdReader, CountsReader, Extension, Joining, Links, RingLayout, RingSize, Rings,
    ServiceLists, Settings, SharedStatus, SkipWatch, Tracer, Witnesses,
};
use sysbeam_host::launch::Child;
use sysbeam_host::spool::Spool;
use sysbeam_host::start::now;
use sysbeam_plan::Plan;
use sysbeam_stream::header_of;
use sysbeam_stream::layout::Header;
use sysbeam_text::Error;
use zerocopy::FromBytes;

use crate::LiveOptions;
use crate::families::Families;
use crate::feed::Feed;
use crate::ptrace::{Keeper, start_holding};
use crate::reaper::Reaper;

/// The scheduler accounts for a thread's time at its next switch, or at a tick of at least 100 Hz.
const LONGEST_TICK: Duration = Duration::from_millis(11);

/// The part that the drain's thread holds.
pub struct BpfFeed {
    rings: Rings,
    counts: Option<CountsReader>,
    counts_runtime: bool,
    skips: SkipWatch,
    census: Option<Census>,
    /// When the trace ended.
    stopped: u64,
    status: Arc<SharedStatus>,
    links: Option<Links>,
    extension_links: Option<Box<dyn Send>>,
    /// With `--lossless`. It lets the threads go when this is dropped.
    _keeper: Option<Keeper>,
}

/// The part that stays with the sink's thread.
pub struct BpfSource {
    tracer: Tracer,
    witnesses: Arc<Witnesses>,
    cold: ColdReader,
    families: Families,
    /// The hooks' count of generic netlink messages when the families were last asked for.
    generic_messages: u64,
    events: Option<LiveEvents>,
    extension: Option<Box<dyn Extension>>,
    _reaper: Option<Reaper>,
}

impl LiveOptions {
    pub fn ring_layout(&self) -> RingLayout {
        RingLayout::new(
            self.rings,
            self.ring_size,
            RingSize::usual(self.string_limit),
            self.lossless,
        )
    }

    fn for_bpf(&self) -> Settings<'_> {
        Settings {
            target: &self.target,
            sieve: &self.sieve,
            events: &self.events,
            ring: self.ring_layout(),
            hooks: self.hooks,
            drops: self.drops,
            lossless: self.lossless,
            shows_requests: self.shows_requests,
            measures_cpu_time: self.measures_cpu_time,
            finds_causes: self.finds_causes,
            reads_file_states: self.reads_file_states,
            has_extension: self.has_extension,
        }
    }
}

/// Seizes the target, so that its threads can be made to wait.
fn hold_back(
    tracer: &Tracer,
    rings: &Rings,
    options: &LiveOptions,
    command: Option<u32>,
) -> Result<Keeper, Error> {
    let RingLayout { hold_at, release_at, .. } = options.ring_layout();
    let keeper = start_holding(&options.target, command, || rings.fullest() <= release_at.into())?;
    tracer.status().hold_back(keeper.pid, hold_at.into());
    Ok(keeper)
}

/// A kernel that refuses only the hooks for io_uring can still trace calls.
fn load_without_requests(options: &mut LiveOptions, error: Error) -> Result<Tracer, Error> {
    if !std::mem::take(&mut options.shows_requests) {
        return Err(error);
    }
    let tracer = Tracer::load(&options.for_bpf())?;
    options.notices.push(format!("io_uring's requests will not show: {error}"));
    Ok(tracer)
}

impl BpfSource {
    /// Loads and attaches everything. `plan` is called on another thread meanwhile.
    pub fn attach(
        options: &mut LiveOptions,
        child: Option<&Child>,
        plan: impl FnOnce() -> Plan + Send,
        mut extension: Option<Box<dyn Extension>>,
    ) -> Result<(BpfSource, BpfFeed), Error> {
        options.has_extension = extension.is_some();
        if options.lossless && options.events.names().next().is_some() {
            options.notices.push(
                "--lossless holds a thread back only between its calls, so a flood of other events can still be lost, and is counted".into(),
            );
        }
        let (tracer, mut plan) = thread::scope(|scope| {
            let plan = scope.spawn(|| {
                // The decoder will need the table, also if the plan does not.
                sysbeam_abi::Abi::HOST[0].table();
                plan()
            });
            (
                Tracer::load(&options.for_bpf()),
                plan.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            )
        });
        let tracer = tracer.or_else(|error| load_without_requests(options, error));
        let (tracer, target) = (tracer?, &options.target);
        options.notices.extend(tracer.choice.describe().err());
        let command = child.filter(|_| !target.command_is_timer).map(|child| child.pid);
        if let Some(child) = child.filter(|_| command.is_some() || target.tests_every_task()) {
            tracer.mark_command(child.pidfd(), command.is_some())?;
        }
        let rings = tracer.rings(options.ring_layout())?;
        let keeper =
            options.lossless.then(|| hold_back(&tracer, &rings, options, command)).transpose()?;
        // First, so that a task's last tracepoints are sent before its exit ends the trace.
        let events = tracer.events(&options.for_bpf(), command)?;
        let (left_out, notices) = (&options.target.excluded, &mut options.notices);
        let mut programs = Vec::new();
        let mut joining = Joining {
            maps: tracer.maps(),
            plan: &mut plan,
            hooks: tracer.choice.kind(),
            left_out,
            notices,
            programs: &mut programs,
        };
        let extension_links = extension.as_mut().map(|it| it.join(&mut joining)).transpose();
        let extension_links = extension_links.map_err(Error::unsupported)?;
        let links = Some(tracer.attach(&plan)?);
        let reaper = options.kills_on_exit.then(|| Reaper::start(&tracer)).transpose()?;
        let counts = tracer.counts(&options.sieve)?;
        let (status, cold) = (tracer.status().clone(), ColdReader::default());
        let counts_runtime = options.sieve.counting.is_some_and(|counting| counting.runtime);
        let witnesses = Arc::new(tracer.witnesses(programs)?);
        let feed = BpfFeed {
            skips: SkipWatch::new(witnesses.clone(), status.clone()),
            census: tracer.census(&options.sieve)?,
            stopped: 0,
            rings,
            counts,
            counts_runtime,
            status,
            links,
            extension_links,
            _keeper: keeper,
        };
        let source = BpfSource {
            tracer,
            witnesses,
            cold,
            families: Families::default(),
            generic_messages: 0,
            events,
            extension,
            _reaper: reaper,
        };
        Ok((source, feed))
    }

    /// Lets events flow. `first` holds the stream's first records, and may get more.
    /// Returns the lists that must be kept up to date from now on.
    pub fn begin(
        &self,
        options: &LiveOptions,
        first: &mut Vec<u8>,
    ) -> Result<Option<ServiceLists>, Error> {
        let tracer = &self.tracer;
        options.events.write_types(first);
        let mut lists = tracer.service_lists(&options.target)?;
        if let Some(lists) = &mut lists {
            lists.update(false, &mut |record| first.extend_from_slice(record))?;
        }
        let start = Header::read_from_prefix(first).map_or(0, |(header, _)| header.time);
        tracer.status().set_start(start, options.sieve.delay.as_nanos() as u64);
        self.witnesses.begin(tracer.status());
        tracer.status().set_running(true);
        let is_nobody = tracer.walk_tasks(&options.target)? == 0
            && tracer.status().live_tasks().load(Ordering::SeqCst) == 0;
        if is_nobody && options.target.attaches() {
            return Err(Error::no_such_target(
                "the target has exited, or is a kernel thread, which makes no system calls; give a running program's id",
            ));
        }
        Ok(lists.filter(ServiceLists::can_change))
    }

    /// Completes a batch after the spool. Returns whether all that was asked for has come.
    pub fn complete(&mut self, batch: &mut Vec<u8>) -> bool {
        self.cold.complete(batch, self.tracer.status().cold_references());
        let generic_messages = self.tracer.status().generic_messages();
        if std::mem::replace(&mut self.generic_messages, generic_messages) != generic_messages {
            super::put_ahead(batch, self.families.news(header_of(batch).time));
        }
        self.events.as_mut().is_some_and(|events| {
            events.add_names(batch);
            events.are_spent()
        })
    }

    /// Appends the records that close the stream.
    pub fn write_end(&mut self, records: &mut Vec<u8>, time: u64) {
        if let Some(extension) = &mut self.extension {
            extension.write_end(records, time);
        }
        let hotplug = self.events.as_ref().and_then(|events| events.hotplug.as_ref()?.warning());
        hotplug.iter().for_each(|warning| sysbeam_host::start::write_notice(records, warning));
        self.tracer.write_end(records, time)
    }

    pub fn send_calls(&self, is_wanted: bool) {
        self.tracer.status().send_calls(is_wanted);
    }

    /// Detaches what the drain has not.
    pub fn detach(&mut self) {
        self.events = None;
    }
}

impl Feed for BpfFeed {
    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        self.rings
            .wakers
            .iter()
            .map(AsFd::as_fd)
            .chain(self.counts.as_ref().map(AsFd::as_fd))
            .collect()
    }

    fn move_records(&mut self, spool: &Arc<Spool>, insists: bool) -> bool {
        let time = now();
        self.counts.iter_mut().for_each(|counts| counts.poll(spool, time));
        let has_moved_all = self.rings.move_records(spool, insists);
        if !insists {
            self.skips.poll(spool, now());
        }
        match self.census.as_mut().filter(|_| has_moved_all) {
            Some(census) if insists => census.finish(spool, self.stopped),
            Some(census) => census.poll(spool, time, self.skips.has_seen_any()),
            None => {}
        }
        has_moved_all
    }

    fn has_tasks(&self) -> bool {
        self.status.live_tasks().load(Ordering::SeqCst) != 0
    }

    fn stop(&mut self, spool: &Arc<Spool>) {
        self.status.set_running(false);
        self.stopped = now();
        self.skips.look(spool, self.stopped);
        if std::mem::take(&mut self.counts_runtime) {
            // The last thread to exit may still be on its CPU.
            thread::sleep(LONGEST_TICK);
        }
        self.counts.take().iter_mut().for_each(|counts| counts.finish(spool, now()));
        (self.extension_links, self.links) = (None, None);
    }
}
