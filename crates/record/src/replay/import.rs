//! Makes a source's records from a recording that has none: perf's own, or one of samples.
//! Such a recording has each call's registers and result, and no payloads.

use rustc_hash::FxHashMap;
use sysbeam_abi::Abi;
use sysbeam_perfdata::{Body, Event, Metadata, Origin, Record, Sample};
use sysbeam_stream::layout::*;
use sysbeam_stream::{RecordBuilder, header};
use sysbeam_tracefmt::{Field, Layout, Value};
use zerocopy::FromZeros;

use crate::embed::calls::header_of;

/// As often as a live source tells the time.
const TICK: u64 = 20_000_000;

enum Role {
    Enter {
        number: Field,
        arguments: Field,
    },
    Exit {
        number: Field,
        result: Field,
    },
    /// Any other tracepoint, and its format until that has been sent.
    Tracepoint(Option<String>),
    Other,
}

#[derive(Clone, Copy, Default)]
struct Thread {
    comm: [u8; COMM_SIZE],
    sequence: u32,
    /// The number and first argument of the call that it is in.
    call: Option<(i32, u64)>,
}

#[derive(Default)]
pub(super) struct Importer {
    roles: Vec<Role>,
    threads: FxHashMap<u32, Thread>,
    abi: Abi,
    /// Of the latest event, once the `Start` record is out.
    time: Option<u64>,
    last_tick: u64,
    lost: u64,
}

impl Role {
    fn of(event: &Event, metadata: &Metadata) -> Role {
        let field = |name| event.format.as_ref()?.field(name).cloned();
        // One half of each call would be paired with nothing, and dropped.
        let has_both = ["raw_syscalls:sys_enter", "raw_syscalls:sys_exit"]
            .iter()
            .all(|name| metadata.events().iter().any(|event| event.name == *name));
        match (event.name.as_str(), field("id"), field("args"), field("ret")) {
            ("raw_syscalls:sys_enter", Some(number), Some(arguments), _) if has_both => {
                Role::Enter { number, arguments }
            }
            ("raw_syscalls:sys_exit", Some(number), _, Some(result)) if has_both => {
                Role::Exit { number, result }
            }
            _ => format_text(event, metadata)
                .map_or(Role::Other, |text| Role::Tracepoint(Some(text))),
        }
    }
}

/// The records' tracepoints are all of a 64-bit little-endian kernel.
fn format_text(event: &Event, metadata: &Metadata) -> Option<String> {
    let tracing = metadata.features.tracing.as_ref()?;
    let id = format!("\nID: {}\n", event.format.as_ref()?.id());
    let (_, text) = tracing.formats.iter().find(|(_, text)| text.contains(&id))?;
    (tracing.layout == Layout { big_endian: false, long_size: 8 }).then(|| text.clone())
}

fn integer(field: &Field, sample: &Sample<'_>) -> Option<u64> {
    field.value(sample.raw)?.as_u64()
}

fn padded(name: &[u8]) -> [u8; COMM_SIZE] {
    std::array::from_fn(|index| name.get(index).copied().unwrap_or(0))
}

impl Importer {
    fn start(&mut self, time: u64, metadata: &Metadata, out: &mut Vec<u8>) -> Result<(), String> {
        let features = &metadata.features;
        self.abi = match features.arch.as_deref().unwrap_or("not recorded") {
            "x86_64" => Abi::X86_64,
            "i386" | "i486" | "i586" | "i686" => Abi::I386,
            "aarch64" | "arm64" => Abi::Aarch64,
            other => {
                return Err(format!(
                    "sysbeam has no names for the calls of its architecture ({other}); `sysbeam script` shows their numbers"
                ));
            }
        };
        let wall_time = features
            .clock
            .as_ref()
            .map_or(0, |clock| clock.wall_time.wrapping_add(time).wrapping_sub(clock.time));
        let start = StartRecord {
            header: header(RECORD_START, time),
            wall_time,
            version: STREAM_VERSION as u32,
            string_limit: 0,
        };
        let text = |text: &Option<String>| text.clone().unwrap_or_default();
        RecordBuilder::new(out, &start)
            .payload(PAYLOAD_HOST, 0, 0, text(&features.hostname).as_bytes())
            .payload(PAYLOAD_KERNEL, 0, 0, text(&features.os_release).as_bytes())
            .payload(PAYLOAD_ARCH, 0, 0, self.abi.name().as_bytes());
        (self.time, self.last_tick) = (Some(time), time);
        Ok(())
    }

    /// Appends what stands for one of perf's records. They must come in time order.
    #[inline]
    pub fn follow(
        &mut self,
        record: &Record<'_>,
        body: &Body<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let Body::Sample(sample) = body else {
            self.follow_task(record.origin(), body, out);
            return Ok(());
        };
        let events = record.metadata.events();
        self.roles.extend(
            events[self.roles.len()..].iter().map(|event| Role::of(event, record.metadata)),
        );
        if matches!(self.roles[sample.event], Role::Other) {
            return Ok(());
        }
        let time = sample.origin.time;
        if self.time.replace(time).is_none() {
            self.start(time, record.metadata, out)?;
        }
        if time.saturating_sub(self.last_tick) >= TICK {
            RecordBuilder::new(out, &header(RECORD_TICK, time));
            self.last_tick = time;
        }
        if let Role::Tracepoint(format) = &mut self.roles[sample.event]
            && let Some(format) = format.take()
        {
            let (header, event) = (header(RECORD_EVENT_TYPE, time), sample.event as u32);
            RecordBuilder::new(out, &EventTypeRecord { header, event, class: CLASS_TRACEPOINT })
                .payload(PAYLOAD_EVENT_NAME, 0, 0, events[sample.event].name.as_bytes())
                .payload(PAYLOAD_EVENT_FORMAT, 0, 0, format.as_bytes());
        }
        self.sample(sample, out).ok_or_else(|| {
            format!("at offset {}, a sample is shorter than its format", record.offset)
        })
    }

    #[inline]
    fn sample(&mut self, sample: &Sample<'_>, out: &mut Vec<u8>) -> Option<()> {
        let tid = sample.origin.tid;
        let nameless = || Thread {
            comm: padded(if tid == 0 { "swapper".into() } else { format!(":{tid}") }.as_bytes()),
            ..Thread::default()
        };
        let thread = self.threads.entry(tid).or_insert_with(nameless);
        match &self.roles[sample.event] {
            Role::Enter { number, arguments } => {
                let Value::Array(arguments) = arguments.value(sample.raw)? else { return None };
                thread.sequence = thread.sequence.wrapping_add(1);
                let mut entry = EnterRecord {
                    header: header_of(&sample.origin, RECORD_ENTER, 0),
                    sequence: thread.sequence,
                    number: integer(number, sample)? as i32,
                    ip: sample.ip,
                    comm: thread.comm,
                    abi: self.abi as u8,
                    ..EnterRecord::new_zeroed()
                };
                entry
                    .args
                    .iter_mut()
                    .zip(arguments.iter())
                    .for_each(|(to, from)| *to = from.as_u64().unwrap_or(0));
                thread.call = Some((entry.number, entry.args[0]));
                RecordBuilder::new(out, &entry);
            }
            Role::Exit { number, result } => {
                let (number, result) =
                    (integer(number, sample)? as i32, integer(result, sample)? as i64);
                // sigreturn exits as -1. Any other mismatch is from a loss, and no pair.
                if thread.call.take().is_some_and(|(entered, _)| number == entered || number == -1)
                {
                    let header = header_of(&sample.origin, RECORD_EXIT, 0);
                    RecordBuilder::new(
                        out,
                        &ExitRecord {
                            header,
                            sequence: thread.sequence,
                            result,
                            ..ExitRecord::new_zeroed()
                        },
                    );
                }
            }
            Role::Tracepoint(_) => {
                let (header, event) =
                    (header_of(&sample.origin, RECORD_EVENT, 0), sample.event as u32);
                let record =
                    EventRecord { header, comm: thread.comm, event, ..EventRecord::new_zeroed() };
                RecordBuilder::new(out, &record).payload(PAYLOAD_RAW, 0, 0, sample.raw);
            }
            Role::Other => {}
        }
        Some(())
    }

    fn follow_task(&mut self, origin: Origin, body: &Body<'_>, out: &mut Vec<u8>) {
        let has_started = self.time.is_some();
        match *body {
            Body::Comm { tid, name, .. } => {
                self.threads.entry(tid).or_default().comm = padded(name)
            }
            Body::Fork(task) => {
                let Some(&Thread { comm, .. }) = self.threads.get(&task.parent_tid) else { return };
                self.threads.insert(task.tid, Thread { comm, ..Thread::default() });
                let header = header_of(
                    &Origin { pid: task.parent_pid, tid: task.parent_tid, ..origin },
                    RECORD_FORK,
                    0,
                );
                if has_started {
                    RecordBuilder::new(
                        out,
                        &ForkRecord {
                            header,
                            comm,
                            child_pid: task.pid,
                            child_tid: task.tid,
                            own_tid: task.tid,
                            pid_namespace: 0,
                        },
                    );
                }
            }
            Body::Exit(task) => {
                let Some(thread) = self.threads.remove(&task.tid).filter(|_| has_started) else {
                    return;
                };
                let name = |number: i32| self.abi.table().call(number.into()).map(|call| call.name);
                let code = thread
                    .call
                    .filter(|(number, _)| matches!(name(*number), Some("exit" | "exit_group")));
                let exit = TaskExitRecord {
                    header: header_of(
                        &Origin { pid: task.pid, tid: task.tid, ..origin },
                        RECORD_TASK_EXIT,
                        0,
                    ),
                    comm: thread.comm,
                    status: code.map_or(0, |(_, code)| u32::from(code as u8) << 8),
                    // Perf does not record a status, so an end that no call explains is not shown.
                    flags: TASK_IN_CALL | if code.is_some() { 0 } else { TASK_SUPERSEDED },
                    sequence: thread.sequence,
                    ..TaskExitRecord::new_zeroed()
                };
                RecordBuilder::new(out, &exit);
            }
            Body::Lost(count) => {
                self.lost = self.lost.saturating_add(count);
                // Any open call's exit may be in the gap, and a later one's would pass for it.
                for (tid, thread) in &mut self.threads {
                    if thread.call.take().is_some() {
                        let header = header_of(&Origin { tid: *tid, ..origin }, RECORD_END_LOST, 0);
                        RecordBuilder::new(
                            out,
                            &EndLostRecord { header, sequence: thread.sequence, reserved: 0 },
                        );
                    }
                }
                if has_started {
                    RecordBuilder::new(
                        out,
                        &LostRecord { header: header(RECORD_LOST, origin.time), total: self.lost },
                    );
                }
            }
            _ => {}
        }
    }

    pub fn end(&self, is_cut: bool, out: &mut Vec<u8>) -> Result<(), String> {
        let time = self.time.ok_or(match is_cut {
            true => "it was cut short before its first system call or tracepoint; copy or record it again",
            false => "it has no system calls or tracepoints; `sysbeam script` and `sysbeam report` show what it has",
        })?;
        if !is_cut {
            RecordBuilder::new(
                out,
                &EndRecord { header: header(RECORD_END, time), lost: self.lost, skipped_runs: 0 },
            );
        }
        Ok(())
    }
}
