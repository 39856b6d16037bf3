//! Ends a live trace after a time, with no command as its timer.

use std::time::{Duration, Instant};

use sysbeam_stream::{Completion, Error, Source};

struct Timed {
    source: Box<dyn Source>,
    deadline: Option<Instant>,
}

/// A live source sends ticks while nothing happens, so it needs no thread to wake it.
pub fn limited(source: Box<dyn Source>, time: Duration) -> Box<dyn Source> {
    Box::new(Timed { source, deadline: Some(Instant::now() + time) })
}

impl Source for Timed {
    fn next_batch(&mut self) -> Result<Option<&[u8]>, Error> {
        if self.deadline.take_if(|deadline| *deadline <= Instant::now()).is_some() {
            self.source.stop();
        }
        self.source.next_batch()
    }

    fn stop(&mut self) {
        self.source.stop();
    }

    fn finish(self: Box<Self>) -> Result<Completion, Error> {
        self.source.finish()
    }
}
