//! Keeps the newest lines of the open row's calls.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::rc::Rc;

use crate::{Buffer, PerfOptions, PerfSink, Timestamps};
use sysbeam_abi::FileSource;
use sysbeam_decode::{Detail, Event, Invocation, Outcome, Sink};

use super::table::Key;

const MOST_LINES: usize = 100;

#[derive(Default)]
pub struct Latest {
    pub row: Option<Key>,
    pub lines: VecDeque<String>,
    /// Calls of any row that have come in this interval.
    pub seen: u64,
    /// Some calls since the row was opened were not looked at.
    pub has_gaps: bool,
}

pub type Shared = Rc<RefCell<Latest>>;

struct Lines(Shared);

impl io::Write for Lines {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let lines = &mut self.0.borrow_mut().lines;
        lines.extend(String::from_utf8_lossy(bytes).lines().map(String::from));
        lines.drain(..lines.len().saturating_sub(MOST_LINES));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn uses_file(call: &Invocation, name: &[u8]) -> bool {
    call.call.files().into_iter().flatten().any(|source| {
        let descriptor = match (source, call.outcome) {
            (FileSource::Register(at), _) => call.at_entry.descriptor(call.registers[at] as i32),
            (FileSource::Result, Outcome::Returned(fd)) => call.at_exit.descriptor(fd as i32),
            _ => None,
        };
        descriptor.is_some_and(|descriptor| {
            let mut label = Vec::new();
            descriptor.write_label(&mut label);
            label == name
        })
    })
}

pub struct LatestSink {
    latest: Shared,
    text: PerfSink,
}

impl LatestSink {
    pub fn new(latest: Shared, string_limit: u64) -> LatestSink {
        let options = PerfOptions {
            detail: Detail::with_limit(string_limit),
            timestamps: Timestamps::Relative,
            color: false,
            uses_print_format: false,
        };
        let text = PerfSink::new(Buffer::new(Box::new(Lines(latest.clone())), |_| {}), options);
        LatestSink { latest, text }
    }

    fn call(&mut self, call: &Invocation) {
        self.latest.borrow_mut().seen += 1;
        let is_wanted = match &self.latest.borrow().row {
            Some(Key::Process(pid)) => call.task.pid == *pid,
            Some(Key::Call(name)) => call.call.name == name,
            Some(Key::File(name)) => uses_file(call, name),
            Some(Key::Others) | None => false,
        };
        if is_wanted {
            self.text.event(Event::Call(call));
        }
    }
}

impl Sink for LatestSink {
    fn event(&mut self, event: Event) {
        match event {
            Event::Start(_) => self.text.event(event),
            Event::Call(call) => self.call(call),
            Event::Lost(_) => self.latest.borrow_mut().has_gaps = true,
            // The list has only calls.
            _ => {}
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.text.flush()
    }
}
