//! Turns the addresses and copied stacks in records into places with names.

use std::os::unix::ffi::OsStrExt;

use sysbeam_host::start::write_notice;
use sysbeam_perfevent::CallGraph;
use sysbeam_stream::layout::*;
use sysbeam_stream::{Payloads, Record, RecordBuilder, Records};
use sysbeam_symbols::record::{FrameWriter, Hints, put_code, put_located, put_place};
use sysbeam_symbols::{Frame, Identity, Registers, Snapshot};
use sysbeam_tracefmt::Field;
use zerocopy::IntoBytes;

use super::kernel_names::{KernelNames, is_kernel_address, is_tracing};
use super::python::PythonFrames;
use super::watch::Watch;
use crate::events::event::{Event, Stacks};
use crate::events::layout::{MAX_CHAIN, MappedInode, PAYLOAD_MAPPED_INODES};
use crate::events::options::EventOptions;

/// What is to be named in one type of event.
struct Wanted {
    stacks: Option<Stacks>,
    class: u32,
    /// Fields that may point to the kernel's functions, and to its constant strings.
    functions: Vec<Field>,
    strings: Vec<Field>,
}

pub struct Namer {
    events: Vec<Wanted>,
    call_stacks: Option<Stacks>,
    names: Names,
    output: Vec<u8>,
}

struct Names {
    watch: Option<Watch>,
    kernel: KernelNames,
    hints: Hints,
}

/// Where a stack was taken.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// In one of sysbeam's programs, whose own frames are on top.
    Hook,
    /// At the instruction that a counter has interrupted.
    Sample,
    /// From outside, as the thread slept.
    Sleep,
}

impl Wanted {
    fn of(event: &Event) -> Wanted {
        let fields = event.format().map_or(&[][..], |format| format.fields());
        let words =
            || fields.iter().filter(|field| field.is_scalar() && field.size() == 8).cloned();
        let names_functions = ["%ps", "%pS"].iter().any(|it| event.format_text().contains(it));
        let is_string = |field: &Field| {
            field.type_name().ends_with("char *") && !event.name.starts_with("syscalls:")
        };
        Wanted {
            stacks: event.stacks,
            class: event.class(),
            functions: words().filter(|_| names_functions).collect(),
            strings: words().filter(is_string).collect(),
        }
    }

    fn is_nothing(&self) -> bool {
        let has_pointers = !self.functions.is_empty() || !self.strings.is_empty();
        self.stacks.is_none() && self.class == CLASS_TRACEPOINT && !has_pointers
    }
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word))
}

/// Whether a mapping's file is one of the [`MappedInode`]s in `inodes`.
fn is_among(identity: &Identity, inodes: &[u8]) -> bool {
    let &Identity::Inode { major, minor, inode: number @ 1.., .. } = identity else { return false };
    let own = MappedInode { number, device: u64::from(major) << 20 | u64::from(minor) };
    inodes.chunks(size_of::<MappedInode>()).any(|inode| inode == own.as_bytes())
}

impl Namer {
    /// None if no record will have anything to name.
    pub fn new(options: &EventOptions, watch: Option<Watch>) -> Option<Namer> {
        let events: Vec<_> = options.events.iter().map(Wanted::of).collect();
        let has_work = options.call_stacks.is_some() || !events.iter().all(Wanted::is_nothing);
        let names = Names { watch, kernel: KernelNames::default(), hints: Hints::default() };
        has_work.then(|| Namer {
            events,
            call_stacks: options.call_stacks,
            names,
            output: Vec::new(),
        })
    }

    pub fn rewrite(&mut self, batch: &mut Vec<u8>) {
        self.names.watch.iter_mut().for_each(Watch::catch_up);
        self.output.clear();
        for bytes in Records(batch) {
            // The decoder will report it.
            let Ok(bytes) = bytes else { return };
            match Record::parse(bytes) {
                Ok(Record::Event(event, payloads))
                    if (event.event as usize) < self.events.len() =>
                {
                    self.names.come_to(&event.header, &mut self.output);
                    let out = &mut RecordBuilder::new(&mut self.output, &event);
                    self.names.event(out, &self.events[event.event as usize], &event, payloads);
                }
                Ok(Record::Stack(stack, payloads)) => {
                    self.names.come_to(&stack.header, &mut self.output);
                    let out = &mut RecordBuilder::new(&mut self.output, &stack);
                    let origin = match stack.flags & STACK_WHILE_BLOCKED {
                        0 => Origin::Hook,
                        _ => Origin::Sleep,
                    };
                    self.names.stack(out, self.call_stacks, stack.header.pid, payloads, origin);
                }
                other => {
                    if let Ok(Record::Tick(header)) = other {
                        self.names.come_to(&header, &mut self.output);
                    }
                    if let (Ok(Record::Tick(_) | Record::End(_)), Some(watch)) =
                        (other, &self.names.watch)
                    {
                        for notice in [watch.take_notices(), self.names.hints.take()].concat() {
                            write_notice(&mut self.output, &notice);
                        }
                    }
                    self.output.extend_from_slice(bytes);
                }
            }
        }
        std::mem::swap(batch, &mut self.output);
    }
}

impl Names {
    fn come_to(&mut self, header: &Header, notices: &mut Vec<u8>) {
        if let Some(watch) = &mut self.watch {
            watch.come_to(header.time, header.pid);
            watch.tell_of_loss(header, notices);
        }
    }

    fn event(
        &mut self,
        out: &mut RecordBuilder,
        wanted: &Wanted,
        event: &EventRecord,
        payloads: Payloads,
    ) {
        let pid = event.header.pid;
        if let Some(raw) = payloads.body_of(PAYLOAD_RAW) {
            out.payload(PAYLOAD_RAW, 0, 0, raw);
            let address =
                |field: &Field| field.value(raw)?.as_u64().filter(|&it| is_kernel_address(it));
            for address in wanted.functions.iter().filter_map(address) {
                if let Some((symbol, module)) = self.kernel.symbols().find(address) {
                    put_place(
                        out,
                        PAYLOAD_FIELD_PLACE,
                        address,
                        Some(symbol),
                        (module.as_bytes(), address),
                    );
                }
            }
            for address in wanted.strings.iter().filter_map(address) {
                if let Some(text) = self.kernel.string(address) {
                    out.payload(PAYLOAD_KERNEL_STRING, 0, address, text.as_bytes());
                }
            }
        } else {
            self.code(out, PAYLOAD_CODE_PLACE, pid, Frame::at(event.ip, false));
        }
        if matches!(wanted.class, CLASS_MINOR_FAULT | CLASS_MAJOR_FAULT) {
            self.data(out, event, payloads);
        }
        let origin = if wanted.class == CLASS_TRACEPOINT { Origin::Hook } else { Origin::Sample };
        self.stack(out, wanted.stacks, pid, payloads, origin);
    }

    /// Names what a fault touched, if the kernel saw the same there as we know of.
    fn data(&self, out: &mut RecordBuilder, fault: &EventRecord, mut payloads: Payloads) {
        let EventRecord { header, address, flags, .. } = *fault;
        let known =
            self.watch.as_ref().and_then(|it| it.timeline.spaces.locate(header.pid, address));
        let file = payloads.find(|(head, _)| head.kind == PAYLOAD_MAPPED_INODES);
        let known = known.filter(|known| match file {
            Some((_, inodes)) => is_among(&known.mapping.identity, inodes),
            None => !known.mapping.has_file(),
        });
        let (symbol, module, offset) = match &known {
            Some(known) => {
                // Another part of the same file may have been moved here.
                let seen = file.filter(|_| known.mapping.has_file());
                let offset = seen.map_or(known.offset, |(head, _)| head.key);
                let symbol = known.symbol().filter(|_| offset == known.offset);
                (symbol, known.mapping.path.as_os_str().as_bytes(), offset)
            }
            None if flags & EVENT_IN_MEMORY != 0 => (None, &b"//anon"[..], address),
            None => (None, &b""[..], address),
        };
        put_place(out, PAYLOAD_DATA_PLACE, address, symbol, (module, offset));
    }

    fn code(&self, out: &mut RecordBuilder, kind: u16, pid: u32, frame: Frame) {
        if is_kernel_address(frame.address) {
            let (symbol, module) = self.kernel.symbols().find(frame.place()).unzip();
            let module = (module.unwrap_or_default().as_bytes(), frame.place());
            return put_code(out, kind, frame, symbol, module);
        }
        let at = self.watch.as_ref().and_then(|it| it.timeline.spaces.locate(pid, frame.place()));
        put_located(out, kind, pid, frame, at.as_ref());
    }

    fn stack(
        &mut self,
        out: &mut RecordBuilder,
        stacks: Option<Stacks>,
        pid: u32,
        payloads: Payloads,
        origin: Origin,
    ) {
        let Some(stacks) = stacks else { return };
        let is_ours = |frame: &Frame| {
            let symbol = || self.kernel.symbols().find(frame.place());
            origin == Origin::Hook && symbol().is_some_and(|(it, _)| is_tracing(it.name))
        };
        let kernel = words(payloads.body_of(PAYLOAD_KERNEL_CHAIN).unwrap_or_default()).enumerate();
        let kernel = kernel.map(|(index, address)| Frame::at(address, index > 0));
        // Kernel frames that were not asked for must not crowd out the others.
        let are_extra = origin == Origin::Sleep && !stacks.kernel;
        let mut writer = FrameWriter::new(out, stacks.limit as usize);
        for frame in kernel.skip_while(is_ours) {
            if are_extra || writer.make_room() {
                self.code(writer.out, PAYLOAD_FRAME, pid, frame);
            }
        }
        self.user_stack(&mut writer, stacks, pid, payloads);
        writer.finish();
    }

    fn user_stack(
        &mut self,
        writer: &mut FrameWriter,
        stacks: Stacks,
        pid: u32,
        payloads: Payloads,
    ) {
        let body = |kind| payloads.body_of(kind).unwrap_or_default();
        let registers = Registers::from_kernel(words(body(PAYLOAD_REGISTERS)));
        let (Some(watch), Some(registers)) = (&self.watch, registers) else { return };
        let chain: Vec<u64> = words(body(PAYLOAD_USER_CHAIN)).skip(1).collect();
        let snapshot = Snapshot { registers, stack: body(PAYLOAD_STACK_COPY), chain: &chain };
        let spaces = &watch.timeline.spaces;
        // One more than is shown tells whether there are more.
        let mut user = spaces.unwind(pid, &snapshot, writer.room.saturating_add(1));
        let mut python = PythonFrames::new(payloads);
        for (index, frame) in user.frames.iter().enumerate() {
            let is_named = |name: &str| {
                let at = spaces.locate(pid, frame.place());
                at.is_some_and(|at| at.symbol().is_some_and(|it| it.name.starts_with(name)))
            };
            python.add_before(frame, user.frames.get(index + 1), is_named, writer);
            writer.add(spaces, pid, *frame, &mut self.hints);
        }
        python.add_rest(writer);
        user.outgrew_copy &= stacks.user != CallGraph::FramePointers;
        let reason = match () {
            () if chain.len() + 1 == MAX_CHAIN && user.frames.len() >= MAX_CHAIN => CUT_AT_LIMIT,
            () if watch.timeline.has_lost_mappings(pid) => CUT_AT_LOST_MAPPING,
            () => CUT_AT_UNKNOWN_CALLER,
        };
        writer.note_end(&user, reason);
    }
}
