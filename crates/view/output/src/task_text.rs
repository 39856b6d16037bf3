//! Remembers how the last thread was written, since the next line is mostly that thread's too.

use sysbeam_decode::{Session, Task};
use sysbeam_text::{Escapes, escape};

use crate::buffer::Put;

/// `[web] `, if the thread is in a followed service.
pub fn put_service(out: &mut Vec<u8>, task: &Task, session: &Session) {
    session.with_service(task, |name| {
        out.push(b'[');
        escape(out, name, Escapes::Octal, b"[]");
        out.put("] ");
    });
}

#[derive(Default)]
pub struct TaskText {
    task: Option<Task>,
    text: Vec<u8>,
}

impl TaskText {
    /// Appends what `write` makes of the task, which must depend on nothing else.
    #[inline]
    pub fn put(&mut self, out: &mut Vec<u8>, task: &Task, write: impl FnOnce(&mut Vec<u8>)) {
        if self.task.as_ref() != Some(task) {
            self.task = Some(*task);
            self.text.clear();
            write(&mut self.text);
        }
        out.put_short(&self.text);
    }
}
