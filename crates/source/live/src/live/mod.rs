//! A live trace: starts a source and the command, and hands out the records.

mod bpf_source;
mod clock_steps;
mod opening;
mod options;
mod service_watch;

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use nix::sys::eventfd::{EfdFlags, EventFd};
use sysbeam_bpf::Extension;
use sysbeam_host::spool::Spool;
use sysbeam_host::start::{write_notice, write_start};
use sysbeam_host::{Target, try_setting_niceness};
use sysbeam_plan::Plan;
use sysbeam_stream::layout::{EndRecord, RECORD_END, RECORD_START};
use sysbeam_stream::{Completion, RecordBuilder, Source, header, header_of};
use sysbeam_text::{Error, Failing};

use self::bpf_source::BpfSource;
use self::clock_steps::ClockSteps;
use self::opening::{Opened, open, traced_command};
pub use self::options::{Backend, LiveOptions};
use self::service_watch::ServiceWatch;
use crate::OnSignal;
use crate::causes::Causes;
use crate::drain::{Drain, Drained, Until};

/// Niceness of the drain, which must always get its turn, and of the sink.
const DRAIN_NICENESS: i32 = -20;
const SINK_NICENESS: i32 = -5;

const WHY_WITH_PTRACE: &str =
    "--why says less with ptrace: what a call's time was spent on, and who woke it, needs BPF";

/// A running trace.
pub struct Live {
    /// None with ptrace.
    bpf: Option<BpfSource>,
    spool: Arc<Spool>,
    clock_steps: ClockSteps,
    services: Option<ServiceWatch>,
    causes: Option<Causes>,
    stop: Arc<EventFd>,
    drain: Option<JoinHandle<Drained>>,
    drained: Option<Drained>,
    batch: Vec<u8>,
}

fn until(target: &Target) -> Until {
    match (&target.command, target.command_is_timer) {
        (Some(_), true) => Until::CommandExits,
        _ if target.is_open_ended() => Until::Stopped,
        _ => Until::TasksExit,
    }
}

/// Puts records before all of a batch but the stream's first.
fn put_ahead(batch: &mut Vec<u8>, records: impl IntoIterator<Item = u8>) {
    let first = header_of(batch);
    let at = if first.kind == RECORD_START { first.size as usize } else { 0 };
    batch.splice(at..at, records);
}

fn spawn_drain(drain: Drain, when_over: fn()) -> Result<JoinHandle<Drained>, Error> {
    sysbeam_host::survive_size_limits();
    let (wakers, heeds_signals) = (drain.wakers()?, drain.on_signal != OnSignal::Ignore);
    let thread = thread::Builder::new().name("sysbeam-drain".into()).spawn(move || {
        try_setting_niceness(DRAIN_NICENESS);
        let drained = drain.run(wakers);
        if heeds_signals {
            when_over();
        }
        drained
    });
    thread.failing_to("start a thread")
}

impl Live {
    /// Starts the trace and the command. `plan` may be called on another thread, while the
    /// kernel verifies the programs, and once more if it refuses them.
    pub fn start(options: LiveOptions, plan: impl Fn() -> Plan + Sync) -> Result<Live, Error> {
        Live::start_with(options, plan, |_, _| Ok(())).map(|(live, ())| live)
    }

    /// Like [`start`](Self::start), but calls `prepare` just before the trace begins, with the
    /// options, whose backend is final only now, and the process that waits to run the command.
    pub fn start_with<T>(
        options: LiveOptions,
        plan: impl Fn() -> Plan + Sync,
        prepare: impl FnOnce(&LiveOptions, Option<u32>) -> Result<T, Error>,
    ) -> Result<(Live, T), Error> {
        Live::start_extended(options, plan, None, prepare)
    }

    /// Like [`start_with`](Self::start_with), with more BPF programs that write into the trace.
    pub fn start_extended<T>(
        mut options: LiveOptions,
        plan: impl Fn() -> Plan + Sync,
        extension: Option<Box<dyn Extension>>,
        prepare: impl FnOnce(&LiveOptions, Option<u32>) -> Result<T, Error>,
    ) -> Result<(Live, T), Error> {
        options.check()?;
        if extension.is_some() {
            options.require_bpf("a script")?;
            if options.finds_causes {
                return Err(Error::usage(
                    "--why cannot follow the calls that a script takes over; leave out one of them",
                ));
            }
        }
        let (mut first, clock_steps) = (Vec::new(), ClockSteps::new());
        let Opened { child, bpf, feed } = open(&mut options, plan, extension, &mut first)?;
        let prepared = prepare(&options, child.as_ref().map(|child| child.pid))?;
        let mut lists = None;
        if let Some(bpf) = &bpf {
            write_start(
                &mut first,
                traced_command(&options, child.as_ref()),
                options.string_limit,
                options.is_narrowed,
            );
            lists = bpf.begin(&options, &mut first)?;
        }
        if options.finds_causes && bpf.is_none() {
            options.notices.push(WHY_WITH_PTRACE.into());
        }
        options.notices.iter().for_each(|notice| write_notice(&mut first, notice));
        let spool = Spool::new(options.spool);
        spool.push(first);

        let stop =
            Arc::new(EventFd::from_flags(EfdFlags::EFD_CLOEXEC).failing_to("make an event")?);
        // Threads inherit this.
        sysbeam_host::ending_signals().thread_block().failing_to("block signals")?;
        clock_steps.watch_until(stop.clone())?;
        let services = lists.map(|it| ServiceWatch::start(it, stop.clone())).transpose()?;
        let (until, on_signal) = (until(&options.target), options.on_signal);
        let drain = Some(spawn_drain(
            Drain { feed, spool: spool.clone(), child, until, on_signal, stop: stop.clone() },
            options.when_over,
        )?);
        try_setting_niceness(SINK_NICENESS);
        let causes = options.finds_causes.then(|| Causes::new(bpf.is_some()));
        Ok((
            Live {
                bpf,
                spool,
                clock_steps,
                services,
                causes,
                stop,
                drain,
                drained: None,
                batch: Vec::new(),
            },
            prepared,
        ))
    }

    /// Has a source that only counts calls send them too, or stop that again.
    pub fn send_calls(&self, is_wanted: bool) {
        self.bpf.iter().for_each(|bpf| bpf.send_calls(is_wanted));
    }

    /// Waits for the drain. Returns when the trace ended, the first time that it is called.
    fn join(&mut self) -> Option<u64> {
        let drained =
            self.drain.take()?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Some(self.drained.insert(drained).time)
    }
}

impl Source for Live {
    fn next_batch(&mut self) -> Result<Option<&[u8]>, Error> {
        if !self.spool.next_chunk(&mut self.batch).failing_to("read the spool")? {
            let Some(time) = self.join() else { return Ok(None) };
            let batch = &mut self.batch;
            batch.clear();
            self.spool.take_trouble().iter().for_each(|trouble| write_notice(batch, trouble));
            match &mut self.bpf {
                Some(bpf) => bpf.write_end(batch, time),
                None => {
                    _ = RecordBuilder::new(
                        batch,
                        &EndRecord { header: header(RECORD_END, time), lost: 0, skipped_runs: 0 },
                    )
                }
            }
        }
        if self.bpf.as_mut().is_some_and(|bpf| bpf.complete(&mut self.batch)) {
            self.stop();
        }
        if let Some(causes) = &mut self.causes {
            causes.complete(&mut self.batch);
        }
        self.services.iter().for_each(|services| services.add_to(&mut self.batch));
        self.clock_steps.add_to(&mut self.batch);
        Ok(Some(&self.batch))
    }

    fn stop(&mut self) {
        let _ = self.stop.write(1);
    }

    fn finish(mut self: Box<Self>) -> Result<Completion, Error> {
        self.stop();
        self.join();
        self.bpf.iter_mut().for_each(BpfSource::detach);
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
