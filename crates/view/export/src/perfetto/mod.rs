//! Perfetto's own format: a stream of packets that describe tracks and the events on them.

mod annotations;
mod fields;

use std::io::{self, Write};

use rustc_hash::FxHashMap;

use self::annotations::put_annotations;
use self::fields::*;
use crate::Format;
use crate::json::Line;
use crate::protobuf::Message;

const SPILL_AT: usize = 128 * 1024;
/// The track for what belongs to no thread.
const TRACE_TRACK: u64 = 1;
/// The kernel's ids are below 2^22.
const ID_BITS: u32 = 22;

fn process_track(pid: u64) -> u64 {
    pid << ID_BITS
}

/// Lane 0 is the thread's own track.
fn thread_track(pid: u64, tid: u64, lane: usize) -> u64 {
    (lane as u64) << (2 * ID_BITS) | process_track(pid) | tid
}

#[derive(Default)]
struct Thread {
    pid: u64,
    comm: String,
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
    fn process(&mut self, pid: u64, last_name: Option<&str>) {
        self.track(process_track(pid), |out| {
            out.nested(track::PROCESS, |out| {
                out.number(track::PID, pid);
                last_name.iter().for_each(|name| out.text(track::PROCESS_NAME, name));
            });
        });
    }

    fn name_thread(&mut self, pid: u64, tid: u64, name: &str) {
        self.process(pid, None);
        self.track(thread_track(pid, tid, 0), |out| {
            out.nested(track::THREAD, |out| {
                out.number(track::PID, pid);
                out.number(track::TID, tid);
                out.text(track::THREAD_NAME, name);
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

fn describe(out: &mut Message, line: &Line) {
    let text = |key| line.text(key).unwrap_or_default();
    let name = match line.kind() {
        "signal" => text("signal"),
        "lost" => {
            let most = if line.get("is_exact").is_some() { "up to " } else { "" };
            format!("LOST {most}{} events", line.get("count").unwrap_or_default()).into()
        }
        "notice" => text("text"),
        kind => line.text("name").unwrap_or(kind.into()),
    };
    out.text(event::NAME, &name);
    out.text(event::CATEGORIES, line.kind());
    put_annotations(out, line);
}

pub struct Timeline {
    out: Box<dyn Write + Send>,
    packets: Packets,
    threads: FxHashMap<u64, Thread>,
    forks: u64,
    latest: u64,
}

impl Timeline {
    pub fn new(out: Box<dyn Write + Send>) -> Timeline {
        Timeline {
            out,
            packets: Packets::default(),
            threads: Default::default(),
            forks: 0,
            latest: 0,
        }
    }

    fn thread_event(&mut self, line: &Line, pid: u64, tid: u64, time: u64) {
        let (thread, packets) = (self.threads.entry(tid).or_default(), &mut self.packets);
        let comm = line.text("comm").unwrap_or(line.get("comm").unwrap_or_default().into());
        if thread.pid != pid || thread.comm != comm {
            packets.name_thread(pid, tid, &comm);
            let lanes = if thread.pid == pid { std::mem::take(&mut thread.lanes) } else { vec![0] };
            (thread.pid, thread.comm, thread.lanes) = (pid, comm.into_owned(), lanes);
        }
        let (kind, duration) = (line.kind(), line.number("duration_ns"));
        // Requests of io_uring run beside the calls of the thread that made them.
        let is_request = line.text("name").is_some_and(|name| name.starts_with("IORING_OP_"));
        let is_call = kind == "syscall" && !is_request;
        if let Some((uuid, began)) = thread.unended.take_if(|_| kind == "exit" || is_call) {
            // A thread that calls again was not in that call meanwhile.
            packets.event(uuid, if is_call { began } else { time.max(began) }, event::END, |_| {});
        }
        let is_unended =
            is_call && duration.is_none() && line.get("ret").or(line.get("errno")).is_none();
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
            thread.lanes[lane] = time + duration;
        }
        let (uuid, arrow) = (thread_track(pid, tid, lane), thread.flow.take());
        let child = line.number("child_tid").filter(|_| kind == "fork");
        self.forks += u64::from(child.is_some());
        let is_slice = duration.is_some() || is_unended;
        packets.event(uuid, time, if is_slice { event::BEGIN } else { event::INSTANT }, |out| {
            describe(out, line);
            arrow.iter().for_each(|&flow| out.fixed(event::TERMINATING_FLOW_IDS, flow));
            child.iter().for_each(|_| out.fixed(event::FLOW_IDS, self.forks));
        });
        duration.iter().for_each(|length| packets.event(uuid, time + length, event::END, |_| {}));
        if is_unended {
            thread.unended = Some((uuid, time));
        }
        if kind == "exit" {
            if pid == tid {
                packets.process(pid, Some(&thread.comm));
            }
            self.threads.remove(&tid);
        }
        if let Some(child) = child {
            self.threads.insert(child, Thread { flow: Some(self.forks), ..Thread::default() });
        }
    }
}

impl Format for Timeline {
    fn line(&mut self, line: &Line) -> io::Result<()> {
        let time = line.number("time_ns").unwrap_or(self.latest);
        self.latest = self.latest.max(time + line.number("duration_ns").unwrap_or(0));
        if line.kind() == "start" {
            self.packets.start();
        }
        if let Some((elapsed, since_epoch)) = line.clock_setting() {
            self.packets.set_clock(elapsed, since_epoch as u64);
        }
        let is_id = |id: &u64| (1..1 << ID_BITS).contains(id);
        match line.number("pid").filter(is_id).zip(line.number("tid").filter(is_id)) {
            // The call's slice follows.
            _ if line.kind() == "blocked" => {}
            Some((pid, tid)) => self.thread_event(line, pid, tid, time),
            None => {
                self.packets.event(TRACE_TRACK, time, event::INSTANT, |out| describe(out, line))
            }
        }
        if self.packets.0.0.len() >= SPILL_AT { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        let bytes = &mut self.packets.0.0;
        let written = self.out.write_all(bytes);
        bytes.clear();
        written
    }

    fn finish(&mut self) -> io::Result<()> {
        for (_, leader) in self.threads.iter().filter(|(tid, thread)| **tid == thread.pid) {
            self.packets.process(leader.pid, Some(&leader.comm));
        }
        self.flush()
    }
}
