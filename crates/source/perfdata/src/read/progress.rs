//! A line on the terminal that says how far a long read has come.

use std::io::Write;
use std::time::{Duration, Instant};

const QUIET_START: Duration = Duration::from_millis(500);
const INTERVAL: Duration = Duration::from_millis(100);
/// The clock is read once in this many bytes.
const STRIDE: u64 = 256 << 10;
const CLEAR_LINE: &str = "\r\x1b[K";

pub(super) struct Progress {
    terminal: Box<dyn Write + Send>,
    size: Option<u64>,
    next_offset: u64,
    next_time: Instant,
    shown: bool,
}

impl Progress {
    pub fn new(terminal: Box<dyn Write + Send>, size: Option<u64>) -> Progress {
        let next_time = Instant::now() + QUIET_START;
        Progress { terminal, size, next_offset: 0, next_time, shown: false }
    }

    #[inline]
    pub fn update(&mut self, offset: u64) {
        if offset >= self.next_offset {
            self.next_offset = offset + STRIDE;
            self.show(offset);
        }
    }

    fn show(&mut self, offset: u64) {
        let now = Instant::now();
        if now < self.next_time {
            return;
        }
        (self.next_time, self.shown) = (now + INTERVAL, true);
        let share = |size: u64| format!(" of {} ({}%)", size >> 20, offset * 100 / size.max(1));
        let share = self.size.map(share).unwrap_or_default();
        let line = format!("{CLEAR_LINE}sysbeam: read {} MiB{share}", offset >> 20);
        _ = self.terminal.write_all(line.as_bytes());
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.shown {
            _ = self.terminal.write_all(CLEAR_LINE.as_bytes());
        }
    }
}
