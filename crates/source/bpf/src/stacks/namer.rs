//! Turns the addresses and copied stacks in records into places with names.

use std::os::unix::ffi::OsStrExt;

use sysbeam_perfevent::CallGraph;
use sysbeam_stream::layout::*;
use sysbeam_stream::{Payloads, Record, RecordBuilder, Records};
use sysbeam_symbols::{Arch, Frame, Identity, Registers, Snapshot, Symbol};
use sysbeam_tracefmt::Field;
use zerocopy::IntoBytes;

use super::kernel_names::{KernelNames, is_kernel_address, is_tracing};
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

/// Reads the kernel's `pt_regs`.
fn registers(bytes: &[u8]) -> Option<Registers> {
    if cfg!(target_arch = "aarch64") {
        return Some(Registers::from_perf(Arch::Aarch64, (1 << 33) - 1, words(bytes)));
    }
    let saved: &[[u8; 8]; 21] = bytes.as_chunks().0.first_chunk()?;
    // Where ax, bx, cx, dx, si, di, bp, sp, ip and r8 to r15 are, in the order of perf's mask.
    let places = [10, 5, 11, 12, 13, 14, 4, 19, 16, 9, 8, 7, 6, 3, 2, 1, 0];
    let values = places.map(|place| u64::from_le_bytes(saved[place]));
    Some(Registers::from_perf(Arch::X86_64, 0xff01ff, values))
}

/// Whether a mapping's file is one of the [`MappedInode`]s in `inodes`.
fn is_among(identity: &Identity, inodes: &[u8]) -> bool {
    let &Identity::Inode { major, minor, inode: number @ 1.., .. } = identity else { return false };
    let own = MappedInode { number, device: u64::from(major) << 20 | u64::from(minor) };
    inodes.chunks(size_of::<MappedInode>()).any(|inode| inode == own.as_bytes())
}

fn put_place(
    out: &mut RecordBuilder,
    kind: u16,
    address: u64,
    symbol: Option<Symbol>,
    module: (&[u8], u64),
) {
    let Symbol { name, offset } = symbol.unwrap_or(Symbol { name: "", offset: 0 });
    let symbol_size = name.len() as u32;
    let head = Place { symbol_offset: offset, module_offset: module.1, symbol_size, reserved: 0 };
    out.payload(kind, 0, address, &[head.as_bytes(), name.as_bytes(), module.0].concat());
}

impl Namer {
    /// None if no record will have anything to name.
    pub fn new(options: &EventOptions, watch: Option<Watch>) -> Option<Namer> {
        let events: Vec<_> = options.events.iter().map(Wanted::of).collect();
        let has_work = options.call_stacks.is_some() || !events.iter().all(Wanted::is_nothing);
        let names = Names { watch, kernel: KernelNames::default() };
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
                    self.names.stack(out, self.call_stacks, stack.header.pid, payloads, false);
                }
                other => {
                    if let Ok(Record::Tick(header)) = other {
                        self.names.come_to(&header, &mut self.output);
                    }
                    if let (Ok(Record::Tick(_) | Record::End(_)), Some(watch)) =
                        (other, &self.names.watch)
                    {
                        watch.write_notices(&mut self.output);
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
            self.code(out, PAYLOAD_CODE_PLACE, pid, Frame { address: event.ip, is_caller: false });
        }
        if matches!(wanted.class, CLASS_MINOR_FAULT | CLASS_MAJOR_FAULT) {
            self.data(out, event, payloads);
        }
        self.stack(out, wanted.stacks, pid, payloads, wanted.class != CLASS_TRACEPOINT);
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
        // A caller is looked up by its call, and shown by its return address.
        let step = frame.address - frame.place();
        let stepped = |symbol: Symbol<'_>| symbol.offset + step;
        let mut put = |symbol: Option<Symbol<'_>>, module: &[u8], offset: u64| {
            let symbol = symbol.map(|symbol| Symbol { offset: stepped(symbol), ..symbol });
            put_place(out, kind, frame.address, symbol, (module, offset.wrapping_add(step)));
        };
        if is_kernel_address(frame.address) {
            let (symbol, module) = self.kernel.symbols().find(frame.place()).unzip();
            return put(symbol, module.unwrap_or_default().as_bytes(), frame.place());
        }
        match self.watch.as_ref().and_then(|watch| watch.timeline.spaces.locate(pid, frame.place()))
        {
            Some(at) if at.is_jit() => {
                put(at.symbol(), format!("/tmp/perf-{pid}.map").as_bytes(), at.offset)
            }
            Some(at) => put(at.symbol(), at.mapping.path.as_os_str().as_bytes(), at.offset),
            None => put(None, b"", frame.place()),
        }
    }

    fn stack(
        &self,
        out: &mut RecordBuilder,
        stacks: Option<Stacks>,
        pid: u32,
        payloads: Payloads,
        is_sample: bool,
    ) {
        let Some(stacks) = stacks else { return };
        let body = |kind| payloads.body_of(kind).unwrap_or_default();
        // A counter's chain begins at its instruction; others begin in the tracing.
        let is_ours = |frame: &Frame| {
            !is_sample
                && self
                    .kernel
                    .symbols()
                    .find(frame.place())
                    .is_some_and(|(it, _)| is_tracing(it.name))
        };
        let kernel = words(body(PAYLOAD_KERNEL_CHAIN)).enumerate();
        let kernel = kernel.map(|(index, address)| Frame { address, is_caller: index > 0 });
        let mut frames: Vec<Frame> = kernel.skip_while(is_ours).collect();
        let limit = stacks.limit as usize;
        let mut cut = None;
        if let (Some(watch), Some(registers)) = (&self.watch, registers(body(PAYLOAD_REGISTERS))) {
            let chain: Vec<u64> = words(body(PAYLOAD_USER_CHAIN)).skip(1).collect();
            let snapshot = Snapshot { registers, stack: body(PAYLOAD_STACK_COPY), chain: &chain };
            // One more than is shown tells whether there are more.
            let user = watch.timeline.spaces.unwind(
                pid,
                &snapshot,
                (limit + 1).saturating_sub(frames.len()),
            );
            if user.outgrew_copy && stacks.user != CallGraph::FramePointers {
                cut = Some(CUT_AT_END_OF_COPY);
            } else if chain.len() + 1 == MAX_CHAIN && user.frames.len() >= MAX_CHAIN {
                cut = Some(CUT_AT_LIMIT);
            } else if !user.is_complete && watch.timeline.has_lost_mappings(pid) {
                cut = Some(CUT_AT_LOST_MAPPING);
            }
            frames.extend(user.frames);
        }
        for frame in frames.iter().take(limit) {
            self.code(out, PAYLOAD_FRAME, pid, *frame);
        }
        if let Some(cut) = if frames.len() > limit { Some(CUT_AT_LIMIT) } else { cut } {
            out.payload(PAYLOAD_STACK_CUT, 0, cut, &[]);
        }
    }
}
