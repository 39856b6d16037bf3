//! Makes a source's records from a recording that has none: perf's own, or one of samples.
//! Such a recording has each call's registers and result, and no payloads.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use sysbeam_abi::{Abi, Call};
use sysbeam_perfdata::attr::{flag, sample};
use sysbeam_perfdata::{Body, Event, Gaps, Metadata, Order, Origin, Reader, Record, Sample};
use sysbeam_stream::layout::*;
use sysbeam_stream::{RecordBuilder, header};
use sysbeam_tracefmt::{Field, Layout, Value};
use zerocopy::FromZeros;

use super::abis::Abis;
use crate::embed::calls::header_of;

/// As often as a live source tells the time.
const TICK: u64 = 20_000_000;
/// In less time than this no thread can move to another CPU, end a call and begin one, and return.
const SHORTEST_ROUND_TRIP: u64 = 2_000;

enum Role {
    Enter {
        number: Field,
        arguments: Field,
    },
    Exit {
        number: Field,
        result: Field,
    },
    /// Any other tracepoint.
    Tracepoint,
    Other,
}

/// A call whose exit is yet to come.
#[derive(Clone, Copy)]
struct OpenCall {
    abi: Abi,
    number: i32,
    first_argument: u64,
    time: u64,
    cpu: u32,
}

#[derive(Clone, Copy, Default)]
struct ImportedThread {
    comm: [u8; COMM_SIZE],
    sequence: u32,
    call: Option<OpenCall>,
}

#[derive(Default)]
pub(super) struct Importer {
    /// Of each event, with its format until that has been sent.
    roles: Vec<(Role, Option<String>)>,
    threads: FxHashMap<u32, ImportedThread>,
    abis: Abis,
    /// The recording, if it can be read once more, until that has been done.
    file: Option<PathBuf>,
    /// All its gaps, from that pass. In a stream only those are known that the reader has come to.
    gaps: Option<Gaps>,
    /// Of the latest event, once the `Start` record is out.
    time: Option<u64>,
    last_tick: u64,
    /// The sums of the `LOST` records, and of perf's closing totals, which include them.
    reported_lost: u64,
    total_lost: u64,
    /// Calls that were dropped because their exits may be among those.
    unpaired: u64,
}

/// Whether the recording has every entry and exit, but for its losses. With one half of each call,
/// or with some entries and some exits, there is nothing to pair.
fn has_calls(metadata: &Metadata) -> bool {
    let is_complete = |event: &Event| event.attr.period == 1 && !event.attr.has(flag::FREQ);
    ["raw_syscalls:sys_enter", "raw_syscalls:sys_exit"]
        .iter()
        .all(|name| metadata.events().iter().any(|it| it.name == *name && is_complete(it)))
}

/// An event that children inherit is opened once for each CPU that is recorded, and has as many ids
/// for each of its tasks.
fn lacks_cpus(metadata: &Metadata) -> bool {
    let online = metadata.features.cpus.as_ref().map_or(1, |cpus| cpus.online.max(1) as usize);
    let mut events = metadata.events().iter().filter(|it| it.name.starts_with("raw_syscalls:"));
    events.any(|event| event.attr.has(flag::INHERIT) && !event.ids.len().is_multiple_of(online))
}

impl Role {
    fn of(event: &Event, metadata: &Metadata) -> (Role, Option<String>) {
        let field = |name| event.format.as_ref()?.field(name).cloned();
        let format = format_text(event, metadata);
        let role = match (event.name.as_str(), field("id"), field("args"), field("ret")) {
            _ if !event.attr.samples(sample::RAW) => Role::Other,
            ("raw_syscalls:sys_enter", Some(number), Some(arguments), _) if has_calls(metadata) => {
                Role::Enter { number, arguments }
            }
            ("raw_syscalls:sys_exit", Some(number), _, Some(result)) if has_calls(metadata) => {
                Role::Exit { number, result }
            }
            _ if format.is_some() => Role::Tracepoint,
            _ => Role::Other,
        };
        (role, format)
    }
}

impl OpenCall {
    fn is(&self, has_mark: fn(&Call) -> bool) -> bool {
        self.abi.table().call(self.number.into()).is_some_and(has_mark)
    }

    /// Whether an exit with this number can be its own. That of sigreturn has -1, and that of an
    /// exec the number in the new program's ABI.
    fn may_end_as(&self, number: i32) -> bool {
        number == self.number || number == -1 || self.is(|call| call.executes)
    }

    /// Whether its true exit may have been lost before `now`, on whichever CPU the thread was then.
    #[inline]
    fn may_have_ended(&self, now: &Origin, gaps: &Gaps) -> bool {
        let stayed =
            now.cpu == self.cpu && now.time.saturating_sub(self.time) < SHORTEST_ROUND_TRIP;
        gaps.overlap(stayed.then_some(self.cpu), &(self.time..now.time))
    }
}

impl ImportedThread {
    /// Tells the decoder that its call will get no exit.
    fn abandon_call(&mut self, origin: &Origin, out: &mut Vec<u8>) {
        self.call = None;
        let header = header_of(origin, RECORD_END_LOST, 0);
        RecordBuilder::new(out, &EndLostRecord { header, sequence: self.sequence, reserved: 0 });
    }
}

/// Reads a file through for its gaps. The replay itself reports any damage when it comes to it.
fn gaps_in(path: &Path) -> Option<Gaps> {
    let mut reader = Reader::open(path, Order::File).ok()?;
    reader.find_gaps(true);
    while let Ok(Some(_)) = reader.next_record() {}
    Some(reader.metadata().gaps.clone())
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

fn add_type(out: &mut Vec<u8>, time: u64, number: usize, name: &str, format: &str) {
    let (header, event) = (header(RECORD_EVENT_TYPE, time), number as u32);
    RecordBuilder::new(out, &EventTypeRecord { header, event, class: CLASS_TRACEPOINT })
        .payload(PAYLOAD_EVENT_NAME, 0, 0, name.as_bytes())
        .payload(PAYLOAD_EVENT_FORMAT, 0, 0, format.as_bytes());
}

impl Importer {
    pub fn new(path: &Path) -> Importer {
        let can_be_read_again = path != Path::new("-") && path.is_file();
        Importer { file: can_be_read_again.then(|| path.into()), ..Importer::default() }
    }

    fn lost(&self) -> u64 {
        self.reported_lost.max(self.total_lost).saturating_add(self.unpaired)
    }

    fn start(&mut self, time: u64, metadata: &Metadata, out: &mut Vec<u8>) -> Result<(), String> {
        let features = &metadata.features;
        self.abis.native = match features.arch.as_deref().unwrap_or("not recorded") {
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
            .payload(PAYLOAD_ARCH, 0, 0, self.abis.native.name().as_bytes());
        // These come first, so that a filter can be checked before anything shows.
        for (number, (role, format)) in self.roles.iter_mut().enumerate() {
            if let Some(format) = format.take_if(|_| matches!(role, Role::Tracepoint)) {
                add_type(out, time, number, &metadata.events()[number].name, &format);
            }
        }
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
            self.abis.follow(body);
            self.follow_task(record, body, out);
            return Ok(());
        };
        let events = record.metadata.events();
        self.roles.extend(
            events[self.roles.len()..].iter().map(|event| Role::of(event, record.metadata)),
        );
        if matches!(self.roles[sample.event].0, Role::Other) {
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
        let (role, format) = &mut self.roles[sample.event];
        if !matches!(role, Role::Tracepoint) && self.abis.has_names_for(sample.origin.pid) {
            if let Some(path) = self.file.take() {
                self.gaps = gaps_in(&path);
            }
        } else if let Some(format) = format.take() {
            add_type(out, time, sample.event, &events[sample.event].name, &format);
        }
        self.sample(sample, record.metadata, out).ok_or_else(|| {
            format!("at offset {}, a sample is shorter than its format", record.offset)
        })
    }

    #[inline]
    fn sample(
        &mut self,
        sample: &Sample<'_>,
        metadata: &Metadata,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let tid = sample.origin.tid;
        let nameless = || ImportedThread {
            comm: padded(if tid == 0 { "swapper".into() } else { format!(":{tid}") }.as_bytes()),
            ..ImportedThread::default()
        };
        let thread = self.threads.entry(tid).or_insert_with(nameless);
        let (origin, is_named) = (&sample.origin, self.abis.has_names_for(sample.origin.pid));
        match &self.roles[sample.event].0 {
            Role::Enter { number, arguments } if is_named => {
                let number = integer(number, sample)? as i32;
                let abi = self.abis.of(origin.pid, number);
                let Value::Array(arguments) = arguments.value(sample.raw)? else { return None };
                thread.sequence = thread.sequence.wrapping_add(1);
                let mut entry = EnterRecord {
                    header: header_of(&sample.origin, RECORD_ENTER, 0),
                    sequence: thread.sequence,
                    number,
                    ip: sample.ip,
                    comm: thread.comm,
                    abi: abi as u8,
                    ..EnterRecord::new_zeroed()
                };
                entry
                    .args
                    .iter_mut()
                    .zip(arguments.iter())
                    .for_each(|(to, from)| *to = from.as_u64().unwrap_or(0));
                let (first_argument, Origin { time, cpu, .. }) = (entry.args[0], *origin);
                thread.call = Some(OpenCall { abi, number, first_argument, time, cpu });
                RecordBuilder::new(out, &entry);
            }
            Role::Exit { number, result } if is_named => {
                let (number, result) =
                    (integer(number, sample)? as i32, integer(result, sample)? as i64);
                let Some(call) = thread.call.take() else { return Some(()) };
                let gaps = self.gaps.as_ref().unwrap_or(&metadata.gaps);
                if !call.may_end_as(number) || call.may_have_ended(origin, gaps) {
                    thread.abandon_call(origin, out);
                    self.unpaired += 1;
                } else {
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
            _ => {
                let (header, event) =
                    (header_of(&sample.origin, RECORD_EVENT, 0), sample.event as u32);
                let record =
                    EventRecord { header, comm: thread.comm, event, ..EventRecord::new_zeroed() };
                RecordBuilder::new(out, &record).payload(PAYLOAD_RAW, 0, 0, sample.raw);
            }
        }
        Some(())
    }

    fn follow_task(&mut self, record: &Record<'_>, body: &Body<'_>, out: &mut Vec<u8>) {
        let (origin, has_started) = (record.origin(), self.time.is_some());
        match *body {
            Body::Comm { tid, name, .. } => {
                self.threads.entry(tid).or_default().comm = padded(name)
            }
            Body::Fork(task) => {
                let Some(&ImportedThread { comm, .. }) = self.threads.get(&task.parent_tid) else {
                    return;
                };
                self.threads.insert(task.tid, ImportedThread { comm, ..ImportedThread::default() });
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
                let code = thread.call.filter(|it| it.is(|call| call.exits));
                let exit = TaskExitRecord {
                    header: header_of(
                        &Origin { pid: task.pid, tid: task.tid, ..origin },
                        RECORD_TASK_EXIT,
                        0,
                    ),
                    comm: thread.comm,
                    status: code.map_or(0, |call| u32::from(call.first_argument as u8) << 8),
                    // Perf does not record a status, so an end that no call explains is not shown.
                    flags: TASK_IN_CALL | if code.is_some() { 0 } else { TASK_SUPERSEDED },
                    sequence: thread.sequence,
                    ..TaskExitRecord::new_zeroed()
                };
                RecordBuilder::new(out, &exit);
            }
            Body::Lost(count) => {
                self.reported_lost = self.reported_lost.saturating_add(count);
                // A call whose exit may be in the gap must not show as blocked.
                let gaps = self.gaps.as_ref().unwrap_or(&record.metadata.gaps);
                for (tid, thread) in &mut self.threads {
                    if thread.call.is_some_and(|call| call.may_have_ended(&origin, gaps)) {
                        thread.abandon_call(&Origin { tid: *tid, ..origin }, out);
                        self.unpaired += 1;
                    }
                }
                if has_started {
                    RecordBuilder::new(
                        out,
                        &LostRecord {
                            header: header(RECORD_LOST, origin.time),
                            total: self.lost(),
                        },
                    );
                }
            }
            Body::LostSamples(count) => self.total_lost = self.total_lost.saturating_add(count),
            _ => {}
        }
    }

    /// What the user should know of the trace that was made.
    pub fn warnings(&self, metadata: &Metadata) -> Vec<String> {
        let mut warnings = Vec::new();
        let late = metadata.gaps.found_late();
        if late > 0 && self.gaps.is_none() && has_calls(metadata) {
            warnings.push(format!(
                "{late} losses came to light only after the calls around them had been shown, so \
                 one of those may have another call's result; save the stream and replay the file"
            ));
        }
        if has_calls(metadata) && lacks_cpus(metadata) {
            warnings.push(
                "only some CPUs were recorded, so a call of a thread that left them and came back \
                 may have a later call's result; `sysbeam trace record -C` pairs them truly"
                    .into(),
            );
        }
        let shown = self.roles.iter().zip(metadata.events());
        let mut shown = shown.filter(|((role, _), _)| !matches!(role, Role::Other));
        if shown.any(|(_, event)| event.attr.samples(sample::CALLCHAIN)) {
            warnings.push("a trace does not show its call chains; `sysbeam script` does".into());
        }
        warnings
    }

    pub fn end(&self, is_cut: bool, out: &mut Vec<u8>) -> Result<(), String> {
        let time = self.time.ok_or(match is_cut {
            true => "it was cut short before its first system call or tracepoint; copy or record it again",
            false => "it has no system calls or tracepoints; `sysbeam script` and `sysbeam report` show what it has",
        })?;
        if !is_cut {
            RecordBuilder::new(
                out,
                &EndRecord { header: header(RECORD_END, time), lost: self.lost(), skipped_runs: 0 },
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use sysbeam_perfdata::Attr;
    use sysbeam_perfdata::features::CpuCount;

    use super::*;

    #[test]
    fn a_recording_of_some_cpus_gets_a_warning() {
        for (flags, ids, warnings) in [(flag::INHERIT, 1, 1), (flag::INHERIT, 8, 0), (0, 1, 0)] {
            let mut metadata = Metadata::default();
            metadata.features.cpus = Some(CpuCount { available: 4, online: 4 });
            for name in ["raw_syscalls:sys_enter", "raw_syscalls:sys_exit"] {
                let attr = Attr { period: 1, flags, ..Attr::default() };
                metadata.add_event(Some(name.into()), attr, (0..ids).collect());
            }
            assert_eq!(Importer::default().warnings(&metadata).len(), warnings);
        }
    }
}
