//! Writes output on a thread of its own, while the next lines are made.

use std::io::{self, Write};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

const PIECES_BEHIND: usize = 4;

/// Standard output. Each piece is written as soon as possible; `flush` waits for the last.
pub(crate) struct WriteBehind(Option<Writer>);

struct Writer {
    pieces: SyncSender<Vec<u8>>,
    thread: JoinHandle<io::Result<()>>,
}

impl WriteBehind {
    /// If no thread can be had, it writes by itself.
    pub fn stdout() -> WriteBehind {
        let (sender, pieces) = sync_channel::<Vec<u8>>(PIECES_BEHIND);
        let write = move || pieces.iter().try_for_each(|piece| io::stdout().write_all(&piece));
        let thread = thread::Builder::new().name("sysbeam-write".into()).spawn(write);
        WriteBehind(thread.ok().map(|thread| Writer { pieces: sender, thread }))
    }
}

impl Write for WriteBehind {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &self.0 {
            Some(writer) if writer.pieces.send(bytes.to_vec()).is_ok() => Ok(bytes.len()),
            // The thread has ended with an error.
            Some(_) => self.flush().map(|()| 0),
            None => io::stdout().write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        if let Some(Writer { pieces, thread }) = self.0.take() {
            drop(pieces);
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        }
        io::stdout().flush()
    }
}
