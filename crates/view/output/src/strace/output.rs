//! The stream or the files that lines go to, each of which may be in the middle of a line.

use std::io;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::buffer::{Buffer, Put};
use crate::text::{Pen, Role};

/// Where the lines go.
pub enum StraceOutput {
    Together(Buffer),
    /// Each thread's go to a place of their own, which `open` opens. `tell` is as in [`Buffer::new`].
    Separately {
        open: Box<dyn FnMut(u32) -> Buffer>,
        tell: fn(&str),
    },
}

/// One place for lines.
pub struct Output {
    pub buffer: Buffer,
    /// The thread whose call the last line shows, if that line is not complete.
    pub open_for: Option<u32>,
    /// The columns that the last line takes.
    width: usize,
    pen: Option<Rc<Pen>>,
}

impl Output {
    fn new(buffer: Buffer, pen: Option<Rc<Pen>>) -> Output {
        Output { buffer, open_for: None, width: 0, pen }
    }

    /// Adds a piece to the line.
    #[inline]
    pub fn write<T>(&mut self, role: Role, piece: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let start = self.buffer.len();
        if let Some(pen) = &self.pen {
            pen.in_result.set(role == Role::Result);
            pen.switch(&mut self.buffer, role);
        }
        let result = piece(&mut self.buffer);
        let hidden = self.pen.as_ref().map_or(0, |pen| {
            pen.switch(&mut self.buffer, Role::Plain);
            pen.hidden.take()
        });
        self.width += self.buffer.len() - start - hidden;
        result
    }

    #[inline]
    pub fn text(&mut self, role: Role, text: &str) {
        self.write(role, |out| out.put(text));
    }

    /// Fills the line up to `column`.
    pub fn align(&mut self, column: usize) {
        let length = self.buffer.len() + column.saturating_sub(self.width);
        self.buffer.resize(length, b' ');
    }

    pub fn end_line(&mut self) {
        (self.open_for, self.width) = (None, 0);
        self.buffer.end_line();
    }

    /// Ends a line that is not complete, since another must follow.
    pub fn interrupt(&mut self) {
        if self.open_for.is_some() {
            self.text(Role::Plain, " <unfinished ...>");
            self.end_line();
        }
    }
}

/// All the places.
pub struct Outputs {
    /// For everything, or with `open` for nothing but messages.
    pub shared: Output,
    separate: FxHashMap<u32, Output>,
    open: Option<Box<dyn FnMut(u32) -> Buffer>>,
    /// Why one that has been closed could not be written.
    error: Option<io::Error>,
}

impl Outputs {
    pub fn new(output: StraceOutput, pen: Option<Rc<Pen>>) -> Outputs {
        let (buffer, open) = match output {
            StraceOutput::Together(buffer) => (buffer, None),
            StraceOutput::Separately { open, tell } => {
                (Buffer::new(Box::new(io::sink()), tell), Some(open))
            }
        };
        let shared = Output::new(buffer, pen);
        Outputs { shared, separate: FxHashMap::default(), open, error: None }
    }

    pub fn are_separate(&self) -> bool {
        self.open.is_some()
    }

    /// Where a thread's lines go.
    #[inline]
    pub fn of(&mut self, tid: u32) -> &mut Output {
        let Some(open) = &mut self.open else { return &mut self.shared };
        let pen = &self.shared.pen;
        self.separate.entry(tid).or_insert_with(|| Output::new(open(tid), pen.clone()))
    }

    /// There will be no more lines of this thread.
    pub fn close(&mut self, tid: u32) {
        if let Some(mut output) = self.separate.remove(&tid) {
            output.interrupt();
            self.error = self.error.take().or(output.buffer.flush_all().err());
        }
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut Output> {
        self.separate.values_mut().chain([&mut self.shared])
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.error.take().map_or(Ok(()), Err)?;
        self.all().try_for_each(|output| output.buffer.flush_all())
    }
}
