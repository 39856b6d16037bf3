//! Where each version of CPython has the fields that lead to a thread's frames, on 64-bit machines.
//! `tools/python-offsets` prints them from an interpreter's headers.

/// Offsets in bytes. Those that a version lacks are 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Offsets {
    /// The 9 of 3.9.
    pub minor: u16,
    pub runtime_interpreters: u16,
    pub interpreter_next: u16,
    pub interpreter_threads: u16,
    pub thread_next: u16,
    pub thread_id: u16,
    /// Of its frame, unless the `c_frame` has that.
    pub thread_frame: u16,
    /// From 3.10 to 3.12, each call of the evaluator has a structure on the C stack.
    pub thread_c_frame: u16,
    pub c_frame_previous: u16,
    pub c_frame_frame: u16,
    pub frame_previous: u16,
    pub frame_code: u16,
    pub frame_instruction: u16,
    /// `is_entry` in 3.11, and then `owner`.
    pub frame_mark: u16,
    pub code_name: u16,
    pub code_file: u16,
    pub code_lines: u16,
    pub code_first_line: u16,
    pub code_instructions: u16,
    /// Where the characters of an ASCII string begin, and those of another.
    pub ascii_text: u16,
    pub wide_text: u16,
}

/// With which `_PyRuntime` begins from 3.13 on. The version and whether it has no GIL follow.
const COOKIE: u64 = u64::from_le_bytes(*b"xdebugpy");

impl Offsets {
    /// `of_runtime` reads a word of `_PyRuntime`, where recent versions list offsets of their own.
    pub(super) fn of(minor: u8, of_runtime: impl Fn(u64) -> Option<u64>) -> Option<Offsets> {
        #[rustfmt::skip]
        let of_9 = Offsets {
            runtime_interpreters: 32, interpreter_threads: 8, thread_next: 8, thread_id: 176, thread_frame: 24,
            frame_previous: 24, frame_code: 32, frame_instruction: 104,
            code_name: 112, code_file: 104, code_lines: 120, code_first_line: 40, ascii_text: 48, wide_text: 72,
            minor: minor.into(), ..Offsets::default()
        };
        #[rustfmt::skip]
        let of_11 = Offsets {
            runtime_interpreters: 40, interpreter_threads: 16, thread_id: 152, thread_frame: 0,
            thread_c_frame: 56, c_frame_previous: 16, c_frame_frame: 8,
            frame_previous: 48, frame_instruction: 56, frame_mark: 68,
            code_name: 128, code_file: 112, code_lines: 136, code_first_line: 72, code_instructions: 184, ..of_9
        };
        #[rustfmt::skip]
        let of_12 = Offsets {
            interpreter_threads: 72, thread_id: 136, c_frame_previous: 8, c_frame_frame: 0,
            frame_previous: 8, frame_code: 0, frame_mark: 70,
            code_first_line: 68, code_instructions: 192, ascii_text: 40, wide_text: 56, ..of_11
        };
        // The interpreter's and the thread's structures can change within such a version.
        let listed = |thread_next: u64, frame_mark, code_instructions| {
            let at = |place: u64| u16::try_from(of_runtime(place)?).ok();
            (of_runtime(0)? == COOKIE && of_runtime(16)? == 0).then_some(Offsets {
                runtime_interpreters: at(40)?,
                interpreter_next: at(64)?,
                interpreter_threads: at(72)?,
                thread_next: at(thread_next)?,
                thread_frame: at(thread_next + 16)?,
                thread_id: at(thread_next + 24)?,
                thread_c_frame: 0,
                frame_mark,
                code_instructions,
                ..of_12
            })
        };
        match minor {
            9 => Some(of_9),
            10 => Some(Offsets {
                thread_c_frame: 48,
                c_frame_previous: 8,
                frame_instruction: 96,
                ..of_9
            }),
            11 => Some(of_11),
            12 => Some(of_12),
            13 => listed(168, 70, 200),
            14 => listed(192, 74, 208),
            _ => None,
        }
    }
}
