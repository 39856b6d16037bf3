//! Perfetto's own format: a stream of packets that describe tracks and the events on them.

mod annotations;
mod fields;
mod protobuf;

use std::io;

use rustc_hash::FxHashMap;
use sysbeam_decode::{Event, Outcome, Sink, Task};
use sysbeam_stream::layout::Waker;

use self::annotations::Annotations;
use self::fields::*;
use self::protobuf::Message;
use crate::Buffer;
use crate::structured::{Encoder, Line, Piece, StructuredSink, Tree};
use crate::target::Target;

/// The track for what belongs to no thread.
const TRACE_TRACK: u64 = 1;
/// The kernel's ids are below 2^22.
const ID_BITS: u32 = 22;
/// Bytes of a command line in a process's name. The annotations of its exec have all of it.
const LONGEST_TITLE: usize = 256;

fn is_id(id: u32) -> bool {
    (1..1 << ID_BITS).contains(&id)
}

fn process_track(pid: u64) -> u64 {
    pid << ID_BITS
}

/// Lane 0 is the thread's own track.
fn thread_track(pid: u64, tid: u64, lane: usize) -> u64 {
    (lane as u64) << (2 * ID_BITS) | process_track(pid) | tid
}

/// A thread's name as the UTF-8 that Perfetto needs. One that is not shows as it does in JSON.
fn title_of(name: &[u8]) -> Vec<u8> {
    if str::from_utf8(name).is_ok() {
        return name.into();
    }
    let mut json = Vec::new();
    json.bytes(name, false);
    json
}

#[derive(Default)]
struct ThreadTracks {
    pid: u64,
    comm: Vec<u8>,
    /// When the last slice of each lane ends. Slices on one track must not overlap.
    lanes: Vec<u64>,
    /// The track and start of a call that did not return.
    unended: Option<(u64, u64)>,
    /// The arrow from its fork, which its first event ends.
    flow: Option<u64>,
}

#[derive(Default)]
struct Packets(Message);

impl Packets {
    fn add(&mut self, fill: impl FnOnce(&mut Message)) {
        self.0.nested(TRACE_PACKET, |out| {
            out.number(packet::SEQUENCE_ID, 1);
            fill(out);
        });
    }

    fn track(&mut self, uuid: u64, fill: impl FnOnce(&mut Message)) {
        self.add(|out| {
            out.nested(packet::TRACK_DESCRIPTOR, |out| {
                out.number(track::UUID, uuid);
                fill(out);
            });
        });
    }

    fn event(&mut self, uuid: u64, time: u64, kind: u64, fill: impl FnOnce(&mut Message)) {
        self.add(|out| {
            out.number(packet::TIMESTAMP, time);
            out.nested(packet::TRACK_EVENT, |out| {
                out.number(event::TYPE, kind);
                out.number(event::TRACK_UUID, uuid);
                fill(out);
            });
        });
    }

    /// Perfetto keeps a process's first name, so it gets one only when no exec can follow.
    fn process(&mut self, pid: u64, last_name: Option<&[u8]>) {
        self.track(process_track(pid), |out| {
            out.nested(track::PROCESS, |out| {
                out.number(track::PID, pid);
                if let Some(name) = last_name {
                    out.text(track::PROCESS_NAME, title_of(name));
                }
            });
        });
    }

    fn name_thread(&mut self, pid: u64, tid: u64, name: &[u8]) {
        self.process(pid, None);
        self.track(thread_track(pid, tid, 0), |out| {
            out.nested(track::THREAD, |out| {
                out.number(track::PID, pid);
                out.number(track::TID, tid);
                out.text(track::THREAD_NAME, title_of(name));
            });
        });
    }

    fn start(&mut self) {
        self.add(|out| out.number(packet::SEQUENCE_FLAGS, packet::STATE_CLEARED));
        self.track(TRACE_TRACK, |out| out.text(track::NAME, "sysbeam"));
    }

    /// This lets the UI show times of day.
    fn set_clock(&mut self, elapsed: u64, since_epoch: u64) {
        self.add(|out| {
            out.nested(packet::CLOCK_SNAPSHOT, |out| {
                for (id, time) in [(clock::BOOTTIME, elapsed), (clock::REALTIME, since_epoch)] {
                    out.nested(clock::CLOCKS, |out| {
                        out.number(clock::ID, id);
                        out.number(clock::TIMESTAMP, time);
                    });
                }
            });
        });
    }
}

fn describe(out: &mut Message, line: &Line, annotations: &Annotations) {
    if let Event::Lost(gap) = line.event {
        let most = if gap.is_exact { "" } else { "up to " };
        out.text(event::NAME, format!("LOST {most}{} events", gap.count));
    } else {
        out.text(event::NAME, &annotations.title);
    }
    out.text(event::CATEGORIES, line.kind);
    out.0.extend_from_slice(&annotations.out.0);
}

struct Timeline {
    out: Buffer,
    packets: Packets,
    /// Those of the current line, and its thread.
    annotations: Annotations,
    task: Option<Task>,
    threads: FxHashMap<u64, ThreadTracks>,
    /// By process, the command line of its latest exec.
    titles: FxHashMap<u64, Vec<u8>>,
    /// How many there have been, of forks and of wake-ups.
    arrows: u64,
    latest: u64,
}

pub fn sink(target: Target) -> Box<dyn Sink> {
    let (packets, annotations, threads, titles) = Default::default();
    let timeline = Timeline {
        out: target.out,
        packets,
        annotations,
        task: None,
        threads,
        titles,
        arrows: 0,
        latest: 0,
    };
    Box::new(StructuredSink::new(timeline, target.detail))
}

impl Timeline {
    /// Begins the latest arrow. The waker's call has been written by now, if it is traced at all,
    /// so the arrow gets an instant of its own, which nests in that call.
    fn wake_up(&mut self, waker: &Waker, time: u64) {
        let (pid, tid) = (waker.pid.into(), waker.tid.into());
        if self.threads.get(&tid).is_none_or(|thread| thread.pid != pid) {
            self.packets.name_thread(pid, tid, waker.name());
        }
        self.packets.event(thread_track(pid, tid, 0), time, event::INSTANT, |out| {
            out.text(event::NAME, "wake-up");
            out.text(event::CATEGORIES, "why");
            out.fixed(event::FLOW_IDS, self.arrows);
        });
    }

    fn thread_event(&mut self, line: &Line, task: &Task, time: u64) {
        let (pid, tid, comm) = (task.pid.into(), task.tid.into(), task.name());
        let (thread, packets) = (self.threads.entry(tid).or_default(), &mut self.packets);
        if thread.pid != pid || thread.comm != comm {
            packets.name_thread(pid, tid, comm);
            let lanes = if thread.pid == pid { std::mem::take(&mut thread.lanes) } else { vec![0] };
            (thread.pid, thread.comm, thread.lanes) = (pid, comm.into(), lanes);
        }
        let call = if let Event::Call(call) = line.event { Some(call) } else { None };
        let duration = call.and_then(|call| call.duration());
        // Requests of io_uring run beside the calls of the thread that made them.
        let is_call = call.is_some_and(|call| !call.call.is_request());
        let is_exit = matches!(line.event, Event::TaskExit(_));
        if let Some((uuid, began)) = thread.unended.take_if(|_| is_exit || is_call) {
            // A thread that calls again was not in that call meanwhile.
            packets.event(uuid, if is_call { began } else { time.max(began) }, event::END, |_| {});
        }
        let is_unended = is_call
            && call.is_some_and(|call| {
                matches!(call.outcome, Outcome::NeverReturned | Outcome::Detached)
            });
        let mut lane = 0;
        if let Some(duration) = duration {
            let free =
                (usize::from(!is_call)..thread.lanes.len()).find(|&it| thread.lanes[it] <= time);
            lane = free.unwrap_or(thread.lanes.len());
            if free.is_none() {
                thread.lanes.push(0);
                packets.track(thread_track(pid, tid, lane), |out| {
                    out.number(track::PARENT_UUID, thread_track(pid, tid, 0));
                    out.text(track::NAME, "concurrent");
                });
            }
            thread.lanes[lane] = time.saturating_add(duration);
        }
        let (uuid, arrow) = (thread_track(pid, tid, lane), thread.flow.take());
        let child = if let Event::Fork(fork) = line.event { Some(fork.child_tid) } else { None };
        let waker = call.and_then(|call| call.why().woken_by());
        let waker = waker.filter(|it| duration.is_some() && is_id(it.pid) && is_id(it.tid));
        self.arrows += u64::from(child.is_some() || waker.is_some());
        let is_slice = duration.is_some() || is_unended;
        packets.event(uuid, time, if is_slice { event::BEGIN } else { event::INSTANT }, |out| {
            describe(out, line, &self.annotations);
            if let Some(flow) = arrow {
                out.fixed(event::TERMINATING_FLOW_IDS, flow);
            }
            if child.is_some() {
                out.fixed(event::FLOW_IDS, self.arrows);
            }
        });
        if duration.is_some() {
            if waker.is_some() {
                // An arrow that ended on the slice itself would point back to the call's start.
                packets.event(uuid, thread.lanes[lane], event::INSTANT, |out| {
                    out.text(event::NAME, "woken");
                    out.text(event::CATEGORIES, "why");
                    out.fixed(event::TERMINATING_FLOW_IDS, self.arrows);
                });
            }
            packets.event(uuid, thread.lanes[lane], event::END, |_| {});
            self.latest = self.latest.max(thread.lanes[lane]);
        }
        if let Event::Exec(exec) = line.event {
            match exec.command_line.joined(LONGEST_TITLE) {
                title if title.is_empty() => self.titles.remove(&pid),
                title => self.titles.insert(pid, title),
            };
        }
        if is_unended {
            thread.unended = Some((uuid, time));
        }
        if is_exit {
            if pid == tid {
                packets
                    .process(pid, Some(self.titles.remove(&pid).as_ref().unwrap_or(&thread.comm)));
            }
            self.threads.remove(&tid);
        }
        if let Some(waker) = waker {
            self.wake_up(&waker, line.session.since_start(waker.time));
        }
        if let Some(child) = child {
            self.threads.insert(
                child.into(),
                ThreadTracks { flow: Some(self.arrows), ..Default::default() },
            );
        }
    }
}

impl Tree for Timeline {
    fn add(&mut self, piece: Piece) {
        self.annotations.add(piece);
    }

    fn task(&mut self, task: &Task) {
        self.task = Some(*task);
    }
}

impl Encoder for Timeline {
    fn end_line(&mut self, line: &Line) {
        let time = line.time.map_or(self.latest, |time| line.session.since_start(time));
        self.latest = self.latest.max(time);
        if let Event::Start(_) = line.event {
            self.packets.start();
        }
        if let (Event::Start(_) | Event::ClockStep { .. }, Some(now)) =
            (line.event, line.unix_time())
        {
            self.packets.set_clock(time, now as u64);
        }
        match self.task.take().filter(|task| is_id(task.pid) && is_id(task.tid)) {
            // The call's slice follows.
            _ if line.kind == "blocked" => {}
            Some(task) => self.thread_event(line, &task, time),
            None => self.packets.event(TRACE_TRACK, time, event::INSTANT, |out| {
                describe(out, line, &self.annotations);
            }),
        }
        self.out.append(&mut self.packets.0.0);
        self.out.spill();
    }

    fn tell_notice(&mut self, text: &str) {
        self.out.tell_user(text);
    }

    fn finish(&mut self) {
        for (_, leader) in self.threads.drain().filter(|(tid, thread)| *tid == thread.pid) {
            self.packets
                .process(leader.pid, Some(self.titles.get(&leader.pid).unwrap_or(&leader.comm)));
        }
        self.out.append(&mut self.packets.0.0);
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush_all()
    }
}
