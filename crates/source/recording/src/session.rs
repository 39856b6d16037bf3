//! Runs a recorder for as long as its target lives.

use nix::sys::signalfd::{SfdFlags, SignalFd};
use sysbeam_host::{Child, Target, ending_signals, now};
use sysbeam_stream::{Completion, Source};
use sysbeam_text::Result;

use crate::{Contents, Destination, Recorder};

const POLL_MS: u16 = 20;
/// How long a command has to die of a signal that was sent to the whole process group.
const GRACE: u64 = 200_000_000;

/// How a recording went.
pub struct Recorded {
    pub completion: Completion,
    /// `None` if the recording failed, which `report` has been told.
    pub lost: Option<u64>,
}

/// Records until the source ends. Should the recording end first, the command runs on untraced;
/// `report` hears of a failure at once.
pub fn record_source(
    mut source: Box<dyn Source>,
    mut recorder: Recorder,
    report: fn(sysbeam_text::Error),
) -> Result<Recorded> {
    let mut pump = || {
        while !recorder.has_ended()
            && let Some(batch) = source.next_batch()?
        {
            recorder.feed(batch)?;
        }
        Ok(())
    };
    let pumped = pump();
    source.stop();
    let lost = pumped.and(recorder.finish()).map_err(report).ok();
    Ok(Recorded { completion: source.finish()?, lost })
}

fn is_running(tid: u32) -> bool {
    let stat = std::fs::read(format!("/proc/{tid}/stat")).unwrap_or_default();
    let state = stat.rsplit(|byte| *byte == b')').next().and_then(|rest| rest.get(1));
    !matches!(state, None | Some(b'Z' | b'X'))
}

fn has_target_ended(target: &Target) -> bool {
    let threads = target.processes.iter().flat_map(|pid| sysbeam_host::procfs::threads_of(*pid));
    target.attaches() && !threads.chain(target.threads.iter().copied()).any(is_running)
}

/// Records samples alone, with no BPF program of sysbeam's, until the command or the target
/// ends or a signal comes.
pub fn record_samples(
    destination: Destination,
    contents: Contents,
    target: &Target,
    report: fn(sysbeam_text::Error),
) -> Result<Recorded> {
    let mut child = target.command.as_ref().map(Child::hold).transpose()?;
    ending_signals().thread_block()?;
    let signals =
        SignalFd::with_flags(&ending_signals(), SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
    let mut recorder =
        Recorder::start(destination, contents, target, child.as_ref().map(|child| child.pid))?;
    child.iter_mut().for_each(Child::release);
    let (mut signal, mut deadline) = (None, u64::MAX);
    let mut pump = || {
        while !recorder.has_ended() {
            recorder.wait(POLL_MS)?;
            let time = now();
            let is_command_running =
                child.as_mut().is_some_and(|child| child.status(false).is_none());
            while let Some(taken) = signals.read_signal()? {
                // Ctrl-C has reached the command too, and it is for the command to decide what follows.
                let is_from_keyboard =
                    taken.ssi_code == libc::SI_KERNEL && taken.ssi_signo != libc::SIGHUP as u32;
                if !(is_from_keyboard && is_command_running) {
                    signal = Some(taken.ssi_signo as i32);
                    deadline = deadline.min(if is_command_running { time + GRACE } else { time });
                }
            }
            if time >= deadline
                || if child.is_some() { !is_command_running } else { has_target_ended(target) }
            {
                break;
            }
            recorder.poll(time)?;
        }
        Ok(())
    };
    let lost = pump().and(recorder.finish()).map_err(report).ok();
    let Some(mut child) = child else {
        return Ok(Recorded { completion: Completion::default(), lost });
    };
    // Where the recording ended before its command, a signal may now end the wait.
    if signal.is_none() && child.status(false).is_none() {
        ending_signals().thread_unblock()?;
    }
    let command_status = child.status(signal.is_none());
    child.check_executed()?;
    let left_command_for = signal.filter(|_| command_status.is_none());
    Ok(Recorded {
        completion: Completion { command_status, left_command_for, signal: left_command_for },
        lost,
    })
}
