//! Tells the hooks which processes are CPython, and makes frames of what `python.h` sends.

use std::fs;

use libbpf_rs::{MapCore, MapFlags, MapHandle};
use rustc_hash::FxHashMap;
use sysbeam_stream::Payloads;
use sysbeam_stream::layout::{CUT_AT_LIMIT, PAYLOAD_FRAME, PAYLOAD_SOURCE, SOURCE_IS_PYTHON};
use sysbeam_symbols::python::{Offsets, line_at};
use sysbeam_symbols::record::{FrameWriter, put_place};
use sysbeam_symbols::{Frame, Region, Symbol, living_thread};
use zerocopy::{FromBytes, IntoBytes};

#[allow(dead_code, reason = "some is only for the hooks")]
mod layout {
    include!(concat!(env!("OUT_DIR"), "/python_layout.rs"));
}
use self::layout::*;

pub const MAP: &str = "pythons";
/// The least recently used make way.
pub const MOST_PROGRAMS: u32 = 4096;
const EVALUATOR: &str = "_PyEval_EvalFrameDefault";

pub struct Pythons {
    map: MapHandle,
    has_told: bool,
    /// By process, the layouts whose keys may yet change, with the latest.
    unsettled: FxHashMap<u32, (PythonLayout, Option<ProgramKey>)>,
}

fn key_of(pid: u32) -> Option<ProgramKey> {
    let status = fs::read(format!("/proc/{}/stat", living_thread(pid))).ok()?;
    // After the name, which can hold anything, comes the third field.
    let rest = str::from_utf8(status.rsplit(|byte| *byte == b')').next()?).ok()?;
    let mut fields = rest.split_whitespace().skip(26 - 3).map(|field| field.parse().ok());
    Some(ProgramKey {
        start_code: fields.next()??,
        end_code: fields.next()??,
        start_stack: fields.next()??,
    })
}

fn layout(runtime: u64, offsets: &Offsets) -> PythonLayout {
    macro_rules! with {
        ($($field:ident)*) => {
            PythonLayout {
                interpreters: runtime.wrapping_add(offsets.runtime_interpreters.into()),
                $($field: offsets.$field),*
            }
        };
    }
    with!(minor interpreter_next interpreter_threads thread_next thread_id thread_frame thread_c_frame
        c_frame_previous c_frame_frame frame_previous frame_code frame_instruction frame_mark
        code_name code_file code_lines code_first_line code_instructions ascii_text wide_text)
}

impl Pythons {
    pub fn new(map: MapHandle) -> Pythons {
        Pythons { map, has_told: false, unsettled: FxHashMap::default() }
    }

    /// Looks at what a process has mapped. Returns a notice for the first unknown version.
    pub fn note(&mut self, pid: u32, region: &Region) -> Option<String> {
        let (python, shift) = region.python()?;
        let Some((runtime, offsets)) = &python.known else {
            return (!std::mem::replace(&mut self.has_told, true)).then(|| {
                format!("process {pid} is a Python whose frames sysbeam cannot read, so its stacks have only native ones; it knows CPython 3.9 to 3.14 with the GIL")
            });
        };
        let layout = layout(runtime.wrapping_add(shift), offsets);
        self.unsettled.insert(pid, (layout, None));
        self.settle();
        None
    }

    /// An exec maps the program before it sets what the key is made of. So a key is read again
    /// until it stays the same. Returns whether all have.
    pub fn settle(&mut self) -> bool {
        self.unsettled.retain(|&pid, (layout, latest)| {
            // A process that has exited has no stack.
            let Some(key) = key_of(pid).filter(|key| key.start_stack != 0) else { return false };
            if key.start_code == 0 {
                return true;
            }
            let is_new = latest.replace(key) != Some(key);
            if is_new {
                let _ = self.map.update(key.as_bytes(), layout.as_bytes(), MapFlags::ANY);
            }
            is_new
        });
        self.unsettled.is_empty()
    }
}

/// A string of CPython's, whose characters have one, two or four bytes each.
fn decode(key: u64, bytes: &[u8], text: &mut String) {
    text.clear();
    match str::from_utf8(bytes) {
        Ok(ascii) if key & 7 == 1 && ascii.is_ascii() => text.push_str(ascii),
        _ => text.extend(bytes.chunks_exact((key as usize & 7).clamp(1, 4)).map(|unit| {
            let number = unit.iter().rev().fold(0, |number, byte| number << 8 | u32::from(*byte));
            char::from_u32(number).unwrap_or(char::REPLACEMENT_CHARACTER)
        })),
    }
    if key & PYTHON_TEXT_IS_CUT != 0 {
        text.push_str("...");
    }
}

/// The Python frames of one stack that are still to be written.
pub struct PythonFrames<'a> {
    payloads: Payloads<'a>,
    /// An address in the C frame that runs the next of them; 0 if that is unknown. None at the end.
    anchor: Option<u64>,
    name: String,
    file: String,
}

impl<'a> PythonFrames<'a> {
    pub fn new(payloads: Payloads<'a>) -> Self {
        PythonFrames {
            payloads,
            anchor: Self::next_anchor(payloads),
            name: String::new(),
            file: String::new(),
        }
    }

    fn next_anchor(mut payloads: Payloads) -> Option<u64> {
        let (head, _) = payloads
            .find(|(head, _)| matches!(head.kind, PAYLOAD_PYTHON_CALLER | PAYLOAD_PYTHON_CUT))?;
        Some(head.key)
    }

    /// Writes those that the native `frame` runs, if it runs any. `caller` is the frame after it.
    pub fn add_before(
        &mut self,
        frame: &Frame,
        caller: Option<&Frame>,
        is_named: impl FnOnce(&str) -> bool,
        writer: &mut FrameWriter,
    ) {
        let Some(anchor) = self.anchor else { return };
        let runs_them = match caller {
            Some(caller) if anchor != 0 && caller.stack != 0 => {
                (frame.stack..caller.stack).contains(&anchor)
            }
            _ => is_named(EVALUATOR),
        };
        if runs_them {
            self.add_group(writer);
        }
    }

    /// Writes those whose native frames lie beyond the last that was found.
    pub fn add_rest(&mut self, writer: &mut FrameWriter) {
        while self.anchor.is_some() {
            self.add_group(writer);
        }
    }

    fn add_group(&mut self, writer: &mut FrameWriter) {
        while let Some((head, body)) = self.payloads.next() {
            match head.kind {
                PAYLOAD_PYTHON_NAME => decode(head.key, body, &mut self.name),
                PAYLOAD_PYTHON_FILE => decode(head.key, body, &mut self.file),
                PAYLOAD_PYTHON_FRAME => self.add_frame(head.key, body, writer),
                PAYLOAD_PYTHON_CALLER => break,
                PAYLOAD_PYTHON_CUT => (writer.room, writer.cut) = (0, Some(CUT_AT_LIMIT)),
                _ => {}
            }
        }
        self.anchor = Self::next_anchor(self.payloads);
    }

    fn add_frame(&self, code: u64, body: &[u8], writer: &mut FrameWriter) {
        let Ok((frame, table)) = PythonFrame::read_from_prefix(body) else { return };
        // The interpreter's own helper under `__init__` is in no file, and in no traceback.
        if frame.first_line == 0 && self.file == "__init__" || !writer.make_room() {
            return;
        }
        let is_whole = table.len() == frame.table_size as usize;
        let line = match frame.instruction.try_into() {
            Ok(offset) => line_at(frame.minor as u16, table, is_whole, frame.first_line, offset),
            Err(_) => Some(frame.first_line),
        };
        let symbol = Symbol { name: &self.name, offset: 0 };
        put_place(writer.out, PAYLOAD_FRAME, code, Some(symbol), (b"", code));
        writer.out.payload(
            PAYLOAD_SOURCE,
            SOURCE_IS_PYTHON,
            line.unwrap_or(0).into(),
            self.file.as_bytes(),
        );
    }
}
