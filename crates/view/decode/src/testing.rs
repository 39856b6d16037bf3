//! Shows in few words what the pairer makes of records, for tests.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use crate::{Event, Invocation, KeepAll, Pairer, Pause, Sink};

/// A line for each call, signal, exit, gap and notice, and for an end after a loss. A call has its
/// thread, its name, its descriptors' names, its frames' number if any, and its outcome.
pub fn outline(records: &[u8]) -> Vec<String> {
    outline_with(records, |pairer| pairer)
}

/// The same from a pairer with other settings.
pub fn outline_with(records: &[u8], set_up: impl FnOnce(Pairer) -> Pairer) -> Vec<String> {
    let lines = Outline::default();
    let mut pairer = set_up(Pairer::new(Box::new(lines.clone()), Box::new(KeepAll)));
    pairer.feed(records).expect("the records are whole");
    pairer.finish();
    lines.0.take()
}

#[derive(Clone, Default)]
struct Outline(Rc<RefCell<Vec<String>>>);

fn entry_of(call: &Invocation) -> String {
    let mut text = format!("{} {}", call.task.tid, call.call.name);
    for (_, descriptor) in call.at_entry.descriptors() {
        text += &format!(" <{}>", descriptor.name.escape_ascii());
    }
    if let frames @ 1.. = call.stack().frames().count() {
        text += &format!(" [{frames} frames]");
    }
    text
}

impl Sink for Outline {
    fn unfinished(&mut self, call: &Invocation, why: Pause) -> bool {
        if why == Pause::Blocked {
            self.0.borrow_mut().push(format!("{} blocked", entry_of(call)));
        }
        why == Pause::Blocked
    }

    fn event(&mut self, event: Event) {
        self.0.borrow_mut().push(match event {
            Event::Call(call) => format!("{} {:?}", entry_of(call), call.outcome),
            Event::Signal(signal) => format!("{} signal {}", signal.task.tid, signal.number),
            Event::TaskExit(exit) => format!("{} {:?}", exit.task.tid, exit.ending),
            Event::Lost(gap) if gap.is_exact => format!("lost {}", gap.count),
            Event::Lost(gap) => format!("lost up to {}", gap.count),
            Event::Notice { text, .. } => text.into(),
            Event::End(end) if end.lost > 0 || end.skipped_runs > 0 => {
                format!("in all {} lost, {} skipped", end.lost, end.skipped_runs)
            }
            _ => return,
        });
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
