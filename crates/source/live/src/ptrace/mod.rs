//! Everything that uses ptrace: the source that needs no privilege, and the holding of threads
//! for a lossless BPF trace.

mod calls;
pub(crate) mod filter;
mod holder;
mod interfaces;
mod keeper;
mod names;
mod namespaces;
mod recorder;
mod requests;
mod seize;
mod stacks;
mod tamper;
mod tracer;
mod waiter;

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use sysbeam_host::Target;
use sysbeam_host::spool::Spool;
use sysbeam_host::start::write_notice;
use sysbeam_plan::{Machine, Plan};
use sysbeam_text::Error;

use self::calls::Calls;
pub(crate) use self::keeper::Keeper;
use self::recorder::Outbox;
use self::seize::{options_for, seize_target};
pub use self::tamper::{EntryTest, Injection, Occasions, Poke, Tampering};
use self::tracer::{Parting, Tracer};
use crate::LiveOptions;
use crate::feed::Feed;

const KEEPER_DIED: &str = "the process trace-keeper was killed, so the trace ends here and may lack its last events; the program runs on untraced";

/// The records that the keeper sends.
pub(crate) struct PtraceFeed {
    keeper: Keeper,
    has_ended: bool,
}

impl PtraceFeed {
    /// Seizes the target. `command` is the process that waits to run it, and `is_filtered`
    /// says that it will install the plan's seccomp filter.
    pub fn start(
        options: &LiveOptions,
        plan: Plan,
        command: Option<u32>,
        is_filtered: bool,
    ) -> Result<PtraceFeed, Error> {
        let switches = [
            (true, libc::PTRACE_O_TRACESYSGOOD),
            (is_filtered, libc::PTRACE_O_TRACESECCOMP),
            (options.kills_on_exit, libc::PTRACE_O_EXITKILL),
        ];
        let flags = switches
            .into_iter()
            .filter(|(is_on, _)| *is_on)
            .fold(0, |flags, (_, flag)| flags | flag);
        let prepare = || {
            let seized = seize_target(&options.target, command, flags)?;
            seized.iter().for_each(|tid| tid.interrupt());
            Ok(seized)
        };
        let keeper = Keeper::start(prepare, |seized, line| {
            let (tampering, measures_cpu_time) =
                (options.tampering.clone(), options.measures_cpu_time);
            let (machine, finds_namespaces) = (Machine::default(), options.finds_namespaces);
            let calls = Calls { plan, machine, tampering, measures_cpu_time, finds_namespaces };
            let parting = match (options.kills_on_exit, is_filtered) {
                (true, _) => Parting::Kill,
                (_, true) => Parting::Serve,
                _ => Parting::Detach,
            };
            let mut tracer = Tracer::new(
                &options.target,
                calls,
                Outbox::new(
                    line,
                    options.reads_file_states,
                    options
                        .events
                        .call_stacks
                        .filter(|it| !it.is_rare)
                        .map(stacks::StackTaker::new),
                ),
                parting,
                flags | options_for(&options.target),
            );
            for tid in seized {
                tracer.add_thread(tid).is_before_exec = Some(tid.0) == command;
            }
            tracer.run();
        })?;
        Ok(PtraceFeed { keeper, has_ended: false })
    }
}

impl Feed for PtraceFeed {
    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.keeper.as_fd()]
    }

    fn move_records(&mut self, spool: &Arc<Spool>, insists: bool) -> bool {
        while !self.has_ended {
            // With the spool full the line fills too, and the keeper waits with the threads: nothing is lost.
            let Some(mut chunk) = spool.open_chunk(insists) else { return false };
            let received = self.keeper.receive(&mut chunk);
            if self.keeper.has_died {
                write_notice(&mut chunk, KEEPER_DIED);
            }
            spool.push(chunk);
            match received {
                Some(length) => self.has_ended = length == 0,
                None => return !insists,
            }
        }
        true
    }

    fn has_tasks(&self) -> bool {
        !self.has_ended
    }

    fn brings_ticks(&self) -> bool {
        true
    }

    fn stop(&mut self, _: &Arc<Spool>) {
        self.keeper.dismiss();
    }
}

/// Seizes the target of a lossless BPF trace. Threads that are held go on when `has_room`.
pub(crate) fn start_holding(
    target: &Target,
    command: Option<u32>,
    has_room: impl Fn() -> bool,
) -> Result<Keeper, Error> {
    let prepare = || {
        seize_target(target, command, libc::PTRACE_O_TRACESYSGOOD)
            .map_err(|refusal| format!("--lossless holds threads back with ptrace, but {refusal}"))
    };
    Keeper::start(prepare, |seized, line| holder::hold(seized, &line, has_room))
}
