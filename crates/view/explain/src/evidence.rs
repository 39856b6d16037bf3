//! Shows a finding's evidence as the trace itself would.

use std::cell::RefCell;
use std::io::{self, Write};
use std::rc::Rc;

use sysbeam_decode::{Detail, Event, NamedAddress, Outcome, Pause, Session, Sink, Stack};
use sysbeam_output::{Buffer, Format, PerfOptions, PerfSink, Target, Timestamps};
use sysbeam_text::harmless;

use crate::finding::Evidence;

/// Bytes of a buffer, as in a trace.
const DATA_LIMIT: u64 = 32;
const WIDEST: usize = 240;

#[derive(Clone, Default)]
struct Collected(Rc<RefCell<Vec<u8>>>);

impl Write for Collected {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Innermost first: the program's own frames, and the one of the runtime's that they have led to.
pub fn telling_frames(stack: Stack<'_>) -> impl Iterator<Item = NamedAddress<'_>> {
    // The call's name says as much as the kernel's frames.
    let frames = move || stack.frames().filter(|frame| frame.address >> 63 == 0);
    let has_python = frames().any(|frame| frame.is_python);
    let is_runtime = move |frame: &NamedAddress| match has_python {
        true => !frame.is_python,
        false => file_name(frame.module).starts_with(b"libc.so"),
    };
    // Between Python's frames and the top there is only the interpreter.
    let first_own = frames().position(|it| !is_runtime(&it)).filter(|_| !has_python);
    let inner = first_own.unwrap_or(0).saturating_sub(1);
    let is_telling = move |(at, frame): &(usize, NamedAddress)| *at == inner || !is_runtime(frame);
    frames().enumerate().filter(is_telling).map(|(_, frame)| frame)
}

fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|byte| *byte == b'/').next().unwrap_or(path)
}

fn frame_line(frame: NamedAddress) -> String {
    let place = match (frame.file, frame.line) {
        ([], _) => harmless(file_name(frame.module)),
        (file, 0) => harmless(file),
        (file, line) => format!("{}:{line}", harmless(file)),
    };
    match frame.symbol {
        [] => format!("at {:#x} ({place})", frame.module_offset),
        symbol => format!("at {} ({place})", harmless(symbol)),
    }
}

impl Evidence {
    fn through(
        &self,
        session: &Session,
        sink: impl FnOnce(Buffer, Detail) -> Option<Box<dyn Sink>>,
    ) -> Vec<u8> {
        let collected = Collected::default();
        let detail = Detail::with_limit(session.string_limit.min(DATA_LIMIT));
        let Some(mut sink) = sink(Buffer::new(Box::new(collected.clone()), |_| ()), detail) else {
            return Vec::new();
        };
        // Writing to memory does not fail.
        sink.event(Event::Start(session));
        let _ = sink.flush();
        collected.0.take();
        match self {
            Evidence::Call(call) if call.outcome == Outcome::Pending => {
                _ = sink.unfinished(call, Pause::Blocked)
            }
            Evidence::Call(call) => sink.event(Event::Call(call)),
            Evidence::Signal(signal) => sink.event(Event::Signal(signal)),
            Evidence::Exit(exit) => sink.event(Event::TaskExit(exit)),
        }
        let _ = sink.flush();
        collected.0.take()
    }

    /// Its line in a trace, and a few frames of its stack. The finding has its cause.
    pub fn lines(&self, session: &Session, most_frames: usize) -> Vec<String> {
        let text = self.through(session, |out, detail| {
            let options = PerfOptions {
                detail,
                timestamps: Timestamps::Relative,
                color: false,
                uses_print_format: false,
            };
            Some(Box::new(PerfSink::new(out, options)))
        });
        let first = String::from_utf8_lossy(&text)
            .lines()
            .next()
            .unwrap_or_default()
            .trim_start()
            .to_owned();
        let stack = match self {
            Evidence::Call(call) => call.stack(),
            Evidence::Signal(signal) => signal.stack(),
            Evidence::Exit(_) => Stack::default(),
        };
        let mut frames = telling_frames(stack);
        let mut lines = Vec::from_iter(frames.by_ref().take(most_frames).map(frame_line));
        lines.extend(
            (frames.next().is_some() || stack.cut().is_some() && !lines.is_empty())
                .then(|| "...".into()),
        );
        let lines = lines.into_iter().map(|line| format!("    {line}"));
        [first]
            .into_iter()
            .chain(lines)
            .map(|line| crate::phrases::shortened(line, WIDEST))
            .collect()
    }

    /// Its object in a trace.
    pub fn json(&self, session: &Session) -> Vec<u8> {
        let mut line = self.through(session, |out, detail| {
            let target =
                Target { out, own_file: None, is_standard_error: true, detail, threads: Some(1) };
            Some(Format::named("json")?.sink?(target))
        });
        line.pop();
        line
    }
}
