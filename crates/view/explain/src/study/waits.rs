//! What threads have waited for, and who ended each wait.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use sysbeam_abi::Flow;
use sysbeam_decode::{Descriptor, Invocation};
use sysbeam_stream::layout::HELD_MUTEX;
use sysbeam_text::harmless;

use super::descriptors::file_type;
use super::kinds::{Kind, locks_file};
use super::peers::{Address, Direction, PeerId};
use super::{Step, Study, ThreadId};
use crate::phrases::{MILLISECOND, label};

/// A shorter call counts as running.
const SHORTEST: u64 = MILLISECOND;
const WORTH_A_SAMPLE: u64 = 20 * MILLISECOND;
const SLOW_REPLY: u64 = 100 * MILLISECOND;
const FEW_WATCHED: usize = 3;
const MOST_WAITS: usize = 2_000_000;
const MOST_GROUPS: usize = 20_000;
const MOST_SAMPLES: usize = 20_000;
const MOST_REPLIES: usize = 32;
const MOST_LINKS: usize = 1 << 16;

/// What is waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Reason {
    Child,
    Mutex,
    FileLock,
    Answer,
    Connect,
    /// Room in a pipe or socket.
    Room,
    File,
    /// Data from a pipe.
    Pipe,
    Sleep,
    Cpu,
    /// Whatever comes: a thread with nothing to do waits so.
    Events,
    Other,
}

/// Waits that are alike.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Group {
    pub program: Rc<str>,
    pub call: &'static str,
    pub reason: Reason,
    /// A file or a peer, or empty.
    pub object: String,
}

#[derive(Clone, Copy)]
pub struct Wait {
    pub start: u64,
    pub end: u64,
    pub group: u32,
    pub waker: Option<u32>,
    pub sample: Option<u16>,
}

/// A thread's latest call that was blocked.
pub struct Stuck {
    pub call: Invocation,
    pub reason: Reason,
    pub object: String,
    pub since: u64,
    pub until: Option<u64>,
    /// A signal, its thread's death or the trace's end has ended it, and not what it waited for.
    pub was_cut_off: bool,
}

/// A server has been slow to answer.
pub struct Reply {
    pub thread: ThreadId,
    pub peer: PeerId,
    pub asked: u64,
    pub call: Invocation,
}

#[derive(Default)]
pub struct Waits {
    pub groups: Vec<Group>,
    ids: FxHashMap<Group, u32>,
    pub samples: Vec<Invocation>,
    count: usize,
    /// The slowest.
    pub replies: Vec<Reply>,
    /// By TCP connection, the thread that has answered last. The kernel's waker is an interrupt.
    answerers: FxHashMap<u64, ThreadId>,
}

impl Reply {
    pub fn time(&self) -> u64 {
        self.call.entered.saturating_sub(self.asked)
    }
}

impl Study {
    /// The peer of a descriptor on which the process awaits an answer, or a connect's end.
    fn awaited_peer(&mut self, step: Step, number: i32, is_read: bool) -> Option<(Reason, PeerId)> {
        let descriptor = step.call.at_entry.descriptor(number)?;
        let socket = descriptor.socket.as_ref()?;
        let open = self.descriptors(step.process).open.get(&number);
        let (peer, reason) =
            match open.and_then(|it| it.connection.as_ref()).filter(|it| it.peer.is_some()) {
                Some(it) if it.is_connecting => (it.peer?, Reason::Connect),
                Some(it) => (it.asked.and(it.peer)?, Reason::Answer),
                // Whatever it has sent, that was before the trace.
                None if is_read
                    && !step.call.entry_was_seen()
                    && socket.protocol.starts_with("TCP") =>
                {
                    (self.peer_of(socket, false)?, Reason::Answer)
                }
                None => return None,
            };
        (self.peers.all[peer].direction == Direction::Out).then_some((reason, peer))
    }

    fn reason_of(&mut self, step: Step) -> (Reason, String) {
        let (call, kind) = (step.call, step.shape.kind);
        let number = step.descriptor();
        let file =
            step.shape.files[0].and(number).and_then(|number| call.at_entry.descriptor(number));
        let flow = step.shape.files[0].and_then(|(_, flow)| flow);
        let awaited = match kind {
            Kind::Poll if !self.processes[step.process].is_server => {
                // An event loop also watches sockets on which it has sent what needs no answer.
                let watched = call.at_entry.descriptors().count();
                let is_tcp = |it: &Descriptor| {
                    it.socket.as_ref().is_some_and(|it| it.protocol.starts_with("TCP"))
                };
                let mut meant = call
                    .at_entry
                    .descriptors()
                    .filter(|(_, it)| watched == 1 || watched <= FEW_WATCHED && is_tcp(it));
                meant.find_map(|(number, _)| self.awaited_peer(step, number, false))
            }
            Kind::Transfer if flow == Some(Flow::Read) => {
                number.and_then(|it| self.awaited_peer(step, it, true))
            }
            _ => None,
        };
        if let Some((reason, peer)) = awaited {
            return (reason, self.peers.all[peer].title());
        }
        let peer =
            file.and(number).and_then(|number| self.descriptors(step.process).peer_of(number));
        let object = match (peer, file) {
            (Some(peer), _) => self.peers.all[peer].title(),
            (_, Some(file)) if file.name.starts_with(b"pipe:") => "a pipe".into(),
            (_, Some(file)) if file.socket.is_some() => "a socket".into(),
            (_, Some(file)) if kind != Kind::Idle => label(file),
            _ => call.absolute_path().map(harmless).unwrap_or_default(),
        };
        let held =
            self.threads[step.thread].stuck.as_ref().filter(|it| it.call.entered == call.entered);
        let held = held.map_or(call, |it| &it.call).why().holders();
        let file_type =
            file.map(|it| if it.socket.is_some() { libc::S_IFSOCK } else { file_type(it) });
        let reason = match (kind, file_type) {
            (Kind::ChildWait | Kind::Fork, _) => Reason::Child,
            (Kind::Futex, _) if held.is_some_and(|(kind, _)| kind == HELD_MUTEX) => Reason::Mutex,
            (Kind::Control, _) if locks_file(call) => Reason::FileLock,
            (Kind::Connect, _) => {
                let address = Address::given_to(call, file.and_then(|it| it.socket.as_ref()));
                return (Reason::Connect, address.map_or(object, |it| it.to_string()));
            }
            (Kind::Sleep, _) => Reason::Sleep,
            (Kind::Futex | Kind::Poll | Kind::Idle | Kind::Accept, _) => Reason::Events,
            (_, Some(libc::S_IFREG | libc::S_IFBLK | libc::S_IFDIR))
                if !object.starts_with("/proc/")
                    && !object.starts_with("/sys/")
                    && object.starts_with('/') =>
            {
                Reason::File
            }
            (Kind::Transfer, Some(libc::S_IFIFO | libc::S_IFSOCK))
                if flow == Some(Flow::Written) =>
            {
                Reason::Room
            }
            (Kind::Transfer, Some(libc::S_IFIFO)) => Reason::Pipe,
            (Kind::Transfer, _) => Reason::Events,
            _ if kind.has_path() => Reason::File,
            _ => Reason::Other,
        };
        (reason, object)
    }

    /// Takes a call that is blocked.
    pub fn note_blocked(&mut self, call: &Invocation) {
        if call.call.is_request() {
            return;
        }
        let (shape, thread) = (self.kinds.of(call), self.thread_of(&call.task, call.entered));
        let step = Step { call, shape, thread, process: self.threads[thread].process };
        let earlier = self.threads[thread]
            .stuck
            .take()
            .filter(|it| it.call.entered == call.entered || call.interrupted_call.is_some());
        let since = earlier.map_or(call.entered, |it| it.since);
        let (reason, object) = self.reason_of(step);
        self.threads[thread].stuck = Some(
            Stuck { call: call.clone(), reason, object, since, until: None, was_cut_off: false }
                .into(),
        );
        self.threads[thread].stop = None;
    }

    #[inline]
    pub(super) fn note_wait(&mut self, step: Step) {
        if step.time() >= SHORTEST {
            self.add_wait(step);
        }
        let (call, thread) = (step.call, &mut self.threads[step.thread]);
        if thread.stop.as_ref().is_some_and(|stop| stop.time < call.entered) {
            thread.stop = None;
        }
        let Some(stuck) = &mut thread.stuck else { return };
        if stuck.until.is_none() || stuck.was_cut_off && call.interrupted_call.is_some() {
            stuck.was_cut_off =
                step.result().is_none() && step.error().is_none_or(|it| it == libc::EINTR);
            // After a gap, this may be a later call.
            let is_it = call.entered == stuck.call.entered || call.interrupted_call.is_some();
            stuck.until = Some(if is_it { call.ended } else { stuck.since });
        }
    }

    fn group_id(&mut self, mut group: Group) -> u32 {
        let waits = &mut self.waits;
        if waits.groups.len() >= MOST_GROUPS && !waits.ids.contains_key(&group) {
            group.object.clear();
        }
        *waits.ids.entry(group).or_insert_with_key(|group| {
            waits.groups.push(group.clone());
            waits.groups.len() as u32 - 1
        })
    }

    fn add_wait(&mut self, step: Step) {
        let (call, time) = (step.call, step.time());
        let split = call.split().unwrap_or_default();
        if split.cpu > time / 2 || call.call.exits {
            return;
        }
        if self.waits.count == MOST_WAITS {
            return self.note_full("waits");
        }
        self.waits.count += 1;
        let is_queued = split.runqueue > time / 2;
        let (reason, object) =
            if is_queued { (Reason::Cpu, String::new()) } else { self.reason_of(step) };
        let program = self.processes[step.process].name.clone();
        let name = if is_queued { "" } else { call.call.name };
        let group = self.group_id(Group { program, call: name, reason, object });
        let woken_by = call.why().woken_by().filter(|it| it.interrupt().is_none()).map(|it| it.tid);
        // The id that a wait returns is the tracer's too, unless it is of another PID namespace.
        let reaped = step
            .result()
            .filter(|_| reason == Reason::Child)
            .and_then(|pid| self.process_with(pid as u32));
        let reaped =
            reaped.map(|id| &self.processes[id]).filter(|it| it.parent == Some(step.process));
        let waker = reaped.map(|it| it.last_thread).or_else(|| self.thread_with(woken_by?));
        let samples = &mut self.waits.samples;
        let is_first =
            group as usize == self.waits.groups.len() - 1 && samples.len() < MOST_SAMPLES / 4;
        let sample =
            ((time >= WORTH_A_SAMPLE || is_first) && samples.len() < MOST_SAMPLES).then(|| {
                samples.push(call.clone());
                samples.len() as u16 - 1
            });
        let waker = waker.filter(|it| *it != step.thread && !is_queued).map(|it| it as u32);
        self.threads[step.thread].waits.push(Wait {
            start: call.entered,
            end: call.ended,
            group,
            waker,
            sample,
        });
    }

    /// The call has brought or sent the first bytes of an answer.
    pub(super) fn note_answer(
        &mut self,
        step: Step,
        peer: PeerId,
        asked: u64,
        link: impl FnOnce() -> Option<u64>,
    ) {
        let time = step.call.ended.saturating_sub(asked);
        if time < SHORTEST {
            return;
        }
        if self.peers.all[peer].direction == Direction::In {
            let Waits { replies, answerers, .. } = &mut self.waits;
            if answerers.len() == MOST_LINKS {
                answerers.clear();
            }
            answerers.extend(link().map(|link| (link, step.thread)));
            if time >= SLOW_REPLY {
                replies.push(Reply { thread: step.thread, peer, asked, call: step.call.clone() });
                replies.sort_by_key(|reply| std::cmp::Reverse(reply.time()));
                replies.truncate(MOST_REPLIES);
            }
            return;
        }
        // An event loop's wait turns out to have been for this answer.
        let Some(&wait) = self.threads[step.thread].waits.last().filter(|it| it.start >= asked)
        else {
            return;
        };
        let group = &self.waits.groups[wait.group as usize];
        if matches!(group.reason, Reason::Events | Reason::Answer)
            && !group.call.starts_with("futex")
        {
            let group = Group {
                reason: Reason::Answer,
                object: self.peers.all[peer].title(),
                ..group.clone()
            };
            let answerer = link().and_then(|link| self.waits.answerers.remove(&link));
            let waker = answerer.filter(|it| *it != step.thread).map(|it| it as u32).or(wait.waker);
            let wait = Wait { group: self.group_id(group), waker, ..wait };
            self.threads[step.thread].waits.last_mut().into_iter().for_each(|last| *last = wait);
        }
    }
}
