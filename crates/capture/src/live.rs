//! The BPF source: sets a trace up in the right order, and hands out its records.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};

use nix::sys::eventfd::{EfdFlags, EventFd};
use sysbeam_plan::{Plan, Sieve};

use crate::bpf::Tracer;
use crate::drain::{Drain, Drained, Until, ending_signals};
use crate::error::Failing;
use crate::events::{EventOptions, LiveEvents};
use crate::launch::Child;
use crate::output_readers::readers_of;
use crate::reaper::Reaper;
use crate::spool::Spool;
use crate::start::{write_notice, write_start};
use crate::{
    Completion, Error, OnSignal, Output, RingSize, Source, SpoolOptions, Target, requirements,
};

/// Niceness of the drain, which must always get its turn, and of the sink.
const DRAIN_NICENESS: i32 = -20;
const SINK_NICENESS: i32 = -5;

/// How a live trace is set up.
#[derive(Clone, Debug)]
pub struct LiveOptions {
    pub target: Target,
    /// The plan's limit on buffers, for the stream's first record.
    pub string_limit: u64,
    pub ring_size: RingSize,
    /// The kernel's filters and counts.
    pub sieve: Sieve,
    pub spool: SpoolOptions,
    /// Where the trace is shown. Whoever reads it there is not traced.
    pub output: Option<Output>,
    /// Fill in how long each call was off the CPU.
    pub measures_cpu_time: bool,
    /// Tracepoints, page faults and stacks.
    pub events: EventOptions,
    pub on_signal: OnSignal,
    /// Kill the traced tasks when sysbeam ends, however it ends.
    pub kills_on_exit: bool,
}

impl LiveOptions {
    pub fn new(target: Target, string_limit: u64) -> LiveOptions {
        let ring_size = RingSize::usual(string_limit);
        LiveOptions {
            target,
            string_limit,
            ring_size,
            sieve: Sieve::default(),
            spool: SpoolOptions::default(),
            output: None,
            measures_cpu_time: false,
            events: EventOptions::default(),
            on_signal: OnSignal::default(),
            kills_on_exit: false,
        }
    }

    /// Finds out early, before an output file is replaced, whether the trace can start.
    pub fn check(&mut self) -> Result<(), Error> {
        self.target.resolve_ids()?;
        requirements::check()
    }
}

/// A running trace.
pub struct Live {
    tracer: Tracer,
    spool: Arc<Spool>,
    stop: Arc<EventFd>,
    drain: Option<JoinHandle<Drained>>,
    drained: Option<Drained>,
    batch: Vec<u8>,
    events: Option<LiveEvents>,
    _reaper: Option<Reaper>,
}

/// Sets the calling thread's niceness, where that is allowed.
pub(crate) fn try_setting_niceness(niceness: i32) {
    let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), niceness);
}

/// Leaves out sysbeam and the readers of its output. Returns what the user should know of that.
fn exclude_ourselves(
    options: &mut LiveOptions,
    child: Option<&Child>,
) -> Result<Option<String>, Error> {
    let target = &mut options.target;
    let ours: Vec<u32> =
        [std::process::id()].into_iter().chain(child.map(|child| child.pid)).collect();
    target.excluded.push(ours[0]);
    let Some(output) = options.output.filter(|_| target.is_open_ended() || target.attaches())
    else {
        return Ok(None);
    };
    let readers = readers_of(output, &ours);
    let is_listed = |pid: &&u32| target.processes.contains(pid) || target.threads.contains(pid);
    if let Some(pid) = readers.iter().find(is_listed) {
        return Err(Error::Usage(format!(
            "process {pid} reads this trace's output, so tracing it would never end; write the trace to a file with -o FILE"
        )));
    }
    target.excluded.extend(&readers);
    let pids: Vec<String> = readers.iter().map(u32::to_string).collect();
    let is_whole_machine =
        target.is_open_ended() && target.user.is_none() && target.cgroups.is_empty();
    Ok((is_whole_machine && !pids.is_empty()).then(|| {
        format!("not tracing what reads this output (pid {}); -o FILE avoids that", pids.join(", "))
    }))
}

fn until(target: &Target) -> Until {
    match (&target.command, target.command_is_timer) {
        (Some(_), true) => Until::CommandExits,
        _ if target.is_open_ended() => Until::Stopped,
        _ => Until::TasksExit,
    }
}

impl Live {
    /// Starts the trace and the command. `plan` is called on another thread, while the kernel
    /// verifies the programs.
    pub fn start(options: LiveOptions, plan: impl FnOnce() -> Plan + Send) -> Result<Live, Error> {
        Live::start_with(options, plan, |_, _| Ok(())).map(|(live, ())| live)
    }

    /// Like [`start`](Self::start), but calls `prepare` just before the trace begins, with the
    /// process that waits to run the command.
    pub fn start_with<T>(
        mut options: LiveOptions,
        plan: impl FnOnce() -> Plan + Send,
        prepare: impl FnOnce(&Target, Option<u32>) -> Result<T, Error>,
    ) -> Result<(Live, T), Error> {
        options.check()?;
        let child = options.target.command.as_ref().map(Child::hold).transpose()?;
        let notice = exclude_ourselves(&mut options, child.as_ref())?;
        let (tracer, plan) = thread::scope(|scope| {
            let plan = scope.spawn(plan);
            (
                Tracer::load(&options),
                plan.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            )
        });
        let (tracer, target) = (tracer?, &options.target);
        tracer.set_plan(&plan)?;
        let traced_child = child.as_ref().filter(|_| !target.command_is_timer);
        if let Some(child) =
            child.as_ref().filter(|_| traced_child.is_some() || target.is_open_ended())
        {
            tracer.mark_command(child, traced_child.is_some())?;
        }
        // First, so that a task's last tracepoints are sent before its exit ends the trace.
        let events = LiveEvents::start(&tracer, &options, traced_child.map(|child| child.pid))?;
        let (ring, links) = (tracer.ring()?, tracer.attach()?);
        let reaper = options.kills_on_exit.then(|| Reaper::start(&tracer)).transpose()?;
        let prepared = prepare(target, child.as_ref().map(|child| child.pid))?;

        let counts = tracer.set_sieve(&options.sieve)?;
        let spool = Spool::new(options.spool.clone());
        let mut first = Vec::new();
        write_start(&mut first, traced_child.map(|child| child.pid), options.string_limit);
        notice.iter().for_each(|notice| write_notice(&mut first, notice));
        options.events.write_types(&mut first);
        tracer.set_delay(&first, options.sieve.delay);
        spool.push(first);
        tracer.status.set_running(true);
        if tracer.walk_tasks()? == 0
            && target.attaches()
            && tracer.status.live_tasks().load(Ordering::SeqCst) == 0
        {
            return Err(Error::NoSuchTarget(
                "the target has exited, or is a kernel thread, which makes no system calls; give a running program's id".into(),
            ));
        }

        ending_signals().thread_block().failing_to("block signals")?;
        let stop =
            Arc::new(EventFd::from_flags(EfdFlags::EFD_CLOEXEC).failing_to("make an event")?);
        let status = tracer.status.clone();
        let drain = Drain {
            ring,
            counts,
            spool: spool.clone(),
            status,
            links,
            child,
            until: until(target),
            on_signal: options.on_signal,
            stop: stop.clone(),
        };
        let wakers = drain.wakers()?;
        let drain = thread::Builder::new().name("sysbeam-drain".into()).spawn(move || {
            try_setting_niceness(DRAIN_NICENESS);
            let drained = drain.run(wakers);
            if options.on_signal != OnSignal::Ignore {
                leave_at_next_signal();
            }
            drained
        });
        try_setting_niceness(SINK_NICENESS);
        let drain = Some(drain.failing_to("start a thread")?);
        Ok((
            Live {
                tracer,
                spool,
                stop,
                drain,
                drained: None,
                batch: Vec::new(),
                events,
                _reaper: reaper,
            },
            prepared,
        ))
    }

    /// Waits for the drain. Returns when the trace ended, the first time that it is called.
    fn join(&mut self) -> Option<u64> {
        self.drained = Some(
            self.drain.take()?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        );
        self.drained.as_ref().map(|drained| drained.time)
    }
}

/// Once the trace is over, only a stalled output can keep sysbeam. Another signal then ends it.
fn leave_at_next_signal() {
    let _ = thread::Builder::new().spawn(|| {
        if let Ok(signal) = ending_signals().wait() {
            // The same signal may come twice, or from the keyboard as the command ends: give the sink a moment.
            thread::sleep(std::time::Duration::from_secs(1));
            std::process::exit(128 + signal as i32);
        }
    });
}

impl Source for Live {
    fn next_batch(&mut self) -> Result<Option<&[u8]>, Error> {
        if !self.spool.next_chunk(&mut self.batch).failing_to("read the spool")? {
            let Some(time) = self.join() else { return Ok(None) };
            self.batch.clear();
            self.spool
                .take_trouble()
                .iter()
                .for_each(|trouble| write_notice(&mut self.batch, trouble));
            self.tracer.write_end(&mut self.batch, time)?;
        }
        if let Some(events) = &mut self.events {
            events.add_names(&mut self.batch);
            if events.are_spent() {
                self.stop();
            }
        }
        Ok(Some(&self.batch))
    }

    fn stop(&mut self) {
        let _ = self.stop.write(1);
    }

    fn finish(mut self: Box<Self>) -> Result<Completion, Error> {
        self.stop();
        self.join();
        self.events = None;
        let signal = self.drained.as_ref().and_then(|drained| drained.signal);
        let Some(Drained { child: Some(mut child), .. }) = self.drained.take() else {
            return Ok(Completion { signal, ..Completion::default() });
        };
        let command_status = child.status(signal.is_none());
        child.check_executed()?;
        Ok(Completion {
            command_status,
            signal,
            left_command_for: signal.filter(|_| command_status.is_none()),
        })
    }
}
