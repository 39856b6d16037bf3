//! Writes named frames into a record, so that nothing after the source needs the program's files.

use std::os::unix::ffi::OsStrExt;
use sysbeam_stream::RecordBuilder;
use sysbeam_stream::layout::*;
use zerocopy::IntoBytes;

use crate::{AddressSpaces, Frame, Location, Stack, Symbol, debuginfod};

/// Frames that only start a thread. Nothing that is worth knowing lies beyond them.
const STARTERS: [&str; 4] = ["main", "__libc_start_call_main", "__libc_start_main", "start_thread"];

/// Stands for any function of JavaScript's that is not compiled yet.
const NODES_INTERPRETER: &str = "Builtins_InterpreterEntryTrampoline";

/// A part of the name of each runtime's file, and how it is made to write a perf map.
const RUNTIMES: [(&str, &str); 3] = [
    (
        "libjvm.so",
        "run `jcmd PID Compiler.perfmap`; for whole stacks, start java with -XX:+PreserveFramePointer",
    ),
    ("libcoreclr.so", "start it with DOTNET_PerfMapEnabled=1 in its environment"),
    ("node", "start node with --perf-basic-prof --interpreted-frames-native-stack"),
];

/// Adds a `place`. `module` has the file's path and the offset in it.
pub fn put_place(
    out: &mut RecordBuilder,
    kind: u16,
    address: u64,
    symbol: Option<Symbol>,
    module: (&[u8], u64),
) {
    let Symbol { name, offset } = symbol.unwrap_or(Symbol { name: "", offset: 0 });
    let symbol_size = name.len() as u32;
    let head = Place { symbol_offset: offset, module_offset: module.1, symbol_size, reserved: 0 };
    out.payload_of(kind, address, &[head.as_bytes(), name.as_bytes(), module.0]);
}

/// The same for a frame, of which `symbol` and `module` describe the [`Frame::place`].
pub fn put_code(
    out: &mut RecordBuilder,
    kind: u16,
    frame: Frame,
    symbol: Option<Symbol>,
    module: (&[u8], u64),
) {
    // A caller is looked up by its call, and shown by its return address.
    let step = frame.address - frame.place();
    let symbol = symbol.map(|symbol| Symbol { offset: symbol.offset + step, ..symbol });
    put_place(out, kind, frame.address, symbol, (module.0, module.1.wrapping_add(step)));
}

/// The same for a frame of a process.
pub fn put_located(
    out: &mut RecordBuilder,
    kind: u16,
    pid: u32,
    frame: Frame,
    at: Option<&Location>,
) {
    match at {
        Some(at) if at.is_jit() => {
            let map = format!("/tmp/perf-{pid}.map");
            put_code(out, kind, frame, at.symbol(), (map.as_bytes(), at.offset))
        }
        Some(at) => put_code(
            out,
            kind,
            frame,
            at.symbol(),
            (at.mapping.path.as_os_str().as_bytes(), at.offset),
        ),
        None => put_code(out, kind, frame, None, (b"", frame.place())),
    }
}

/// What the user is told once about frames that lack names.
#[derive(Default)]
pub struct Hints {
    has_hinted: [bool; RUNTIMES.len()],
    /// The latest process whose nameless code was of no known runtime.
    stranger: u32,
    due: Vec<String>,
}

impl Hints {
    fn note_nameless_code(&mut self, spaces: &AddressSpaces, pid: u32) {
        if std::mem::replace(&mut self.stranger, pid) == pid {
            return;
        }
        let has_file = |part: &str| {
            let mut names = spaces.mappings(pid).filter_map(|it| it.path.file_name()?.to_str());
            names.any(|name| {
                name.trim_start_matches("lib").starts_with(part.trim_start_matches("lib"))
            })
        };
        if let Some(index) = RUNTIMES.iter().position(|(file, _)| has_file(file))
            && !std::mem::replace(&mut self.has_hinted[index], true)
        {
            let remedy = RUNTIMES[index].1.replace("PID", &pid.to_string());
            self.due.push(format!("process {pid} runs code that no perf map names; {remedy}"));
        }
    }

    /// The notices that are due.
    pub fn take(&mut self) -> Vec<String> {
        if debuginfod::take_lack_of_client() {
            self.due.push("DEBUGINFOD_URLS is set, but its client debuginfod-find is missing; install the package debuginfod, or elfutils-debuginfod-client".into());
        }
        std::mem::take(&mut self.due)
    }
}

/// Adds the frames of one stack, innermost first, up to a limit.
pub struct FrameWriter<'a, 'b> {
    pub out: &'a mut RecordBuilder<'b>,
    /// How many more frames may be added.
    pub room: usize,
    /// One of the `CUT_` reasons. The first stands.
    pub cut: Option<u64>,
    has_starter: bool,
}

impl<'a, 'b> FrameWriter<'a, 'b> {
    pub fn new(out: &'a mut RecordBuilder<'b>, room: usize) -> Self {
        FrameWriter { out, room, cut: None, has_starter: false }
    }

    /// Whether another frame may be added. If not, the stack is cut.
    pub fn make_room(&mut self) -> bool {
        if self.room == 0 {
            self.cut = self.cut.or(Some(CUT_AT_LIMIT));
            return false;
        }
        self.room -= 1;
        true
    }

    /// Adds a frame of a process, after the functions that were inlined in it.
    pub fn add(&mut self, spaces: &AddressSpaces, pid: u32, frame: Frame, hints: &mut Hints) {
        let at = spaces.locate(pid, frame.place());
        let (symbol, sources) =
            (at.as_ref().and_then(Location::symbol), at.as_ref().and_then(Location::sources));
        self.has_starter |= symbol.is_some_and(|symbol| STARTERS.contains(&symbol.name));
        let is_nameless = match symbol {
            Some(symbol) => symbol.name == NODES_INTERPRETER,
            None => at.as_ref().is_some_and(|at| at.mapping.may_be_jit()),
        };
        if is_nameless {
            hints.note_nameless_code(spaces, pid);
        }
        let (own, inlined) = sources.as_deref().and_then(<[_]>::split_last).unzip();
        for (at, source) in
            at.iter().flat_map(|at| inlined.unwrap_or_default().iter().map(move |it| (at, it)))
        {
            if self.make_room() {
                let module = (at.mapping.path.as_os_str().as_bytes(), at.offset);
                let symbol = Symbol { name: &source.function, offset: 0 };
                put_code(self.out, PAYLOAD_FRAME, frame, Some(symbol), module);
                self.out.payload(
                    PAYLOAD_SOURCE,
                    SOURCE_IS_INLINED,
                    source.line.into(),
                    source.file.as_bytes(),
                );
            }
        }
        if self.make_room() {
            put_located(self.out, PAYLOAD_FRAME, pid, frame, at.as_ref());
            if let Some(source) = own.filter(|source| !source.file.is_empty()) {
                self.out.payload(PAYLOAD_SOURCE, 0, source.line.into(), source.file.as_bytes());
            }
        }
    }

    /// Notes that the stack has ended early, if it has. `reason` is for one whose cause it does not show.
    pub fn note_end(&mut self, stack: &Stack, reason: u64) {
        if stack.outgrew_copy {
            self.cut = self.cut.or(Some(CUT_AT_END_OF_COPY));
        } else if !stack.is_complete && !self.has_starter {
            self.cut = self.cut.or(Some(reason));
        }
    }

    pub fn finish(self) {
        if let Some(cut) = self.cut {
            self.out.payload(PAYLOAD_STACK_CUT, 0, cut, &[]);
        }
    }
}
