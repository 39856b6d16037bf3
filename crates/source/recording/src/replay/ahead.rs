//! Reads a source on a thread of its own, while the decoder works on what came before.

use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::{self, JoinHandle};

use sysbeam_stream::{Completion, Error, Source};

const BATCHES_AHEAD: usize = 4;

/// For a source that never waits for long, and whose stop drops the rest.
pub(super) struct ReadAhead<S> {
    /// None once stopped.
    batches: Option<Receiver<Result<Vec<u8>, Error>>>,
    batch: Vec<u8>,
    reader: JoinHandle<Option<Box<S>>>,
}

impl<S: Source + Send + 'static> ReadAhead<S> {
    /// Gives back the source itself if no thread can be had.
    pub fn around(source: Box<S>) -> Box<dyn Source> {
        let (handover, handed) = sync_channel::<Box<S>>(1);
        let (sender, batches) = sync_channel(BATCHES_AHEAD);
        let read = move || {
            let mut source = handed.recv().ok()?;
            while let Some(batch) = source.next_batch().transpose() {
                if sender.send(batch.map(<[u8]>::to_vec)).is_err() {
                    source.stop();
                    break;
                }
            }
            Some(source)
        };
        let Ok(reader) = thread::Builder::new().name("sysbeam-read".into()).spawn(read) else {
            return source;
        };
        let _ = handover.send(source);
        Box::new(ReadAhead { batches: Some(batches), batch: Vec::new(), reader })
    }
}

impl<S: Source> Source for ReadAhead<S> {
    fn next_batch(&mut self) -> Result<Option<&[u8]>, Error> {
        let Some(Ok(batch)) = self.batches.as_ref().map(Receiver::recv) else { return Ok(None) };
        self.batch = batch?;
        Ok(Some(&self.batch))
    }

    fn stop(&mut self) {
        self.batches = None;
    }

    fn finish(mut self: Box<Self>) -> Result<Completion, Error> {
        self.stop();
        let source = self.reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        source.map_or(Ok(Completion::default()), Source::finish)
    }
}
