//! The thread that moves records into the spool, and decides when the trace is over.

use std::sync::Arc;
use std::time::Duration;

use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};
use nix::sys::eventfd::EventFd;
use nix::sys::signal::Signal;
use nix::sys::signalfd::{SfdFlags, SignalFd};
use sysbeam_host::launch::{Child, ending_signals};
use sysbeam_host::spool::Spool;
use sysbeam_host::start::{now, write_notice};
use sysbeam_stream::layout::{RECORD_STOPPING, RECORD_TICK, StoppingRecord};
use sysbeam_stream::{RecordBuilder, header};
use sysbeam_text::{Error, Failing};

use crate::feed::Feed;

const MILLISECOND: u64 = 1_000_000;
/// How long records may wait in the ring, and how often the sink is told the time.
const TICK_MS: u16 = 20;
/// How long a command has to die of a signal that was sent to the whole process group.
const GRACE: u64 = 200 * MILLISECOND;
/// How long the command's children may outlive it before the user is told.
const LINGERING: u64 = 2000 * MILLISECOND;

/// What the trace waits for, besides a signal or a request to stop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Until {
    TasksExit,
    CommandExits,
    Stopped,
}

/// What a signal such as SIGINT or SIGTERM to sysbeam does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnSignal {
    /// It ends the trace, unless it comes from the keyboard and so has reached the command too.
    #[default]
    LetCommandDecide,
    /// It ends the trace at once.
    Leave,
    /// It ends the trace at once, and is passed on to the command.
    PassOn,
    Ignore,
}

pub struct Drain {
    pub feed: Box<dyn Feed>,
    pub spool: Arc<Spool>,
    pub child: Option<Child>,
    pub until: Until,
    pub on_signal: OnSignal,
    pub stop: Arc<EventFd>,
}

/// How the trace ended.
pub struct Drained {
    pub child: Option<Child>,
    pub signal: Option<i32>,
    pub time: u64,
}

/// What has happened so far that bears on the end.
#[derive(Default)]
struct Progress {
    signal: Option<i32>,
    /// The last signal that came, also if it was left to the command.
    last_signal: Option<u32>,
    /// The signal for the command, once the trace is over.
    passed_on: Option<Signal>,
    deadline: Option<u64>,
    command_ended: Option<u64>,
    has_told_of_children: bool,
    last_tick: u64,
}

/// What wakes the drain.
pub struct Wakers {
    epoll: Epoll,
    signals: SignalFd,
}

const STOP_EVENT: u64 = 1;

impl Drain {
    pub fn wakers(&self) -> Result<Wakers, Error> {
        let signals =
            SignalFd::with_flags(&ending_signals(), SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK);
        let signals = signals.failing_to("watch for signals")?;
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC).failing_to("make an epoll set")?;
        // By edge, or a busy ring would always be ready and the drain would never rest.
        let event = |data| EpollEvent::new(EpollFlags::EPOLLIN | EpollFlags::EPOLLET, data);
        (self.feed.wakers().into_iter().try_for_each(|waker| epoll.add(waker, event(0))))
            .and_then(|()| epoll.add(&signals, event(0)))
            .and_then(|()| epoll.add(&*self.stop, event(STOP_EVENT)))
            .and_then(|()| {
                self.child.as_ref().map_or(Ok(()), |child| epoll.add(child.pidfd(), event(0)))
            })
            .failing_to("watch the ring buffer")?;
        Ok(Wakers { epoll, signals })
    }

    pub fn run(mut self, wakers: Wakers) -> Drained {
        self.child.iter_mut().for_each(Child::release);
        let mut progress = Progress::default();
        let mut events = [EpollEvent::empty(); 4];
        let mut is_empty = true;
        loop {
            // A task announces its exit just before it counts itself out.
            let is_closing = self.until == Until::TasksExit
                && progress.command_ended.is_some()
                && !progress.has_told_of_children;
            let woken = wakers
                .epoll
                .wait(&mut events, if is_empty && !is_closing { TICK_MS } else { 1 })
                .unwrap_or(0);
            let time = now();
            self.note_endings(&wakers.signals, &mut progress, time);
            if events[..woken].iter().any(|event| event.data() == STOP_EVENT)
                || self.is_over(&progress, time)
            {
                break;
            }
            is_empty = self.feed.move_records(&self.spool, false);
            if is_empty && time - progress.last_tick >= u64::from(TICK_MS) * MILLISECOND {
                self.add_news(&mut progress, time);
            }
        }
        self.feed.stop(&self.spool);
        let time = now();
        if let (Some(child), Some(signal)) = (&mut self.child, progress.passed_on) {
            child.signal(signal);
        }
        while !self.feed.move_records(&self.spool, true) {
            std::thread::sleep(Duration::from_micros(100));
        }
        self.tell_why_it_stops(&progress, time);
        self.spool.close();
        Drained { child: self.child, signal: progress.signal, time }
    }

    fn tell_why_it_stops(&self, progress: &Progress, time: u64) {
        let is_time_up = self.until == Until::CommandExits && progress.command_ended.is_some();
        if let Some(signal) = progress.last_signal.or(is_time_up.then_some(0))
            && let Some(mut chunk) = self.spool.open_chunk(true)
        {
            let header = header(RECORD_STOPPING, time);
            RecordBuilder::new(&mut chunk, &StoppingRecord { header, signal, reserved: 0 });
            self.spool.push(chunk);
        }
    }

    fn note_endings(&mut self, signals: &SignalFd, progress: &mut Progress, time: u64) {
        let is_command_running =
            self.child.as_mut().is_some_and(|child| child.status(false).is_none());
        if self.child.is_some() && !is_command_running {
            progress.command_ended.get_or_insert(time);
        }
        while let Ok(Some(signal)) = signals.read_signal() {
            progress.last_signal = Some(signal.ssi_signo);
            // Ctrl-C has reached the command too, and it is for the command to decide what follows.
            let is_from_keyboard =
                signal.ssi_code == libc::SI_KERNEL && signal.ssi_signo != libc::SIGHUP as u32;
            let grace = match self.on_signal {
                OnSignal::Ignore => continue,
                OnSignal::LetCommandDecide if is_from_keyboard && is_command_running => continue,
                OnSignal::LetCommandDecide if self.child.is_some() => GRACE,
                _ => 0,
            };
            progress.signal = Some(signal.ssi_signo as i32);
            progress.deadline.get_or_insert(time + grace);
            if self.on_signal == OnSignal::PassOn && !is_from_keyboard {
                progress.passed_on = Signal::try_from(signal.ssi_signo as i32).ok();
            }
        }
    }

    fn is_over(&self, progress: &Progress, time: u64) -> bool {
        progress.deadline.is_some_and(|deadline| time >= deadline)
            || match self.until {
                Until::TasksExit => !self.feed.has_tasks(),
                Until::CommandExits => progress.command_ended.is_some(),
                Until::Stopped => false,
            }
    }

    /// Adds a tick, and what there is to tell the user.
    fn add_news(&self, progress: &mut Progress, time: u64) {
        let Some(mut chunk) = self.spool.open_chunk(false) else { return };
        if let Some(trouble) = self.spool.take_trouble() {
            write_notice(&mut chunk, &trouble);
        }
        let lingers = progress.command_ended.is_some_and(|ended| time - ended >= LINGERING);
        if lingers
            && !std::mem::replace(&mut progress.has_told_of_children, true)
            && self.on_signal != OnSignal::Ignore
        {
            write_notice(
                &mut chunk,
                "the command has ended, but traced tasks run on; Ctrl-C ends the trace and leaves them running",
            );
        }
        if !self.feed.brings_ticks() {
            RecordBuilder::new(&mut chunk, &header(RECORD_TICK, time));
        }
        progress.last_tick = time;
        self.spool.push(chunk);
    }
}
