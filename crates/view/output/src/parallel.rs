//! Spreads the formatting of calls over threads once one thread cannot keep up.
//!
//! Calls go out in numbered jobs and their lines come back in turn, so the output is the same.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use sysbeam_decode::{Event, Invocation, Pause, Session, Sink};

use crate::Buffer;

const CALLS_PER_JOB: usize = 128;
/// So long without a rest is taken for falling behind.
const BEHIND_AFTER: Duration = Duration::from_millis(250);
/// A gap between a flush and the next call that is longer than this was a rest.
const REST: Duration = Duration::from_micros(300);

/// A sink whose lines for a call depend on nothing but that call.
pub trait CallLines: Sink + 'static {
    /// What `unfinished` returns.
    const SHOWS_ENTRIES: bool;

    /// Takes what another sink like it has written, for so many calls that have ended.
    fn append(&mut self, lines: &[u8], calls: u64);
}

/// Calls, each with the reason if it has not ended.
type Job = Vec<(Invocation, Option<Pause>)>;

struct Worker {
    jobs: Sender<Job>,
    /// The job comes back too, to be freed by the thread that allocated it.
    lines: Receiver<(Vec<u8>, Job)>,
}

#[derive(Clone, Default)]
struct Collected(Rc<RefCell<Vec<u8>>>);

impl io::Write for Collected {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn work(
    make: impl Fn(Buffer) -> Box<dyn Sink>,
    session: &Session,
    jobs: Receiver<Job>,
    lines: Sender<(Vec<u8>, Job)>,
) {
    let collected = Collected::default();
    let mut sink = make(Buffer::new(Box::new(collected.clone()), |_| {}));
    sink.event(Event::Start(session));
    // The first line is the real sink's to write.
    let _ = (sink.flush(), collected.0.take());
    for job in jobs {
        for (call, why) in &job {
            match why {
                Some(why) => _ = sink.unfinished(call, *why),
                None => sink.event(Event::Call(call)),
            }
        }
        let _ = (sink.flush(), lines.send((collected.0.take(), job)));
    }
}

/// Wraps the sink that `make` makes, and makes one more for each thread.
pub struct Parallel<S, F> {
    sink: S,
    make: F,
    session: Session,
    threads: usize,
    workers: Vec<Worker>,
    job: Job,
    sent: usize,
    received: usize,
    /// When the last rest ended; None if the threads are wanted from the start.
    busy_since: Option<Instant>,
    flushed: Option<Instant>,
}

impl<S: CallLines, F: Fn(Buffer) -> S + Clone + Send + 'static> Parallel<S, F> {
    /// `threads` is how many format from the start. Without it a machine with cores to spare
    /// gets some when they are needed.
    pub fn boxed(out: Buffer, threads: Option<usize>, make: F) -> Box<dyn Sink> {
        let spare =
            || std::thread::available_parallelism().map_or(0, |cpus| (cpus.get() / 4).min(4));
        let (sink, busy_since) = (make(out), threads.is_none().then(Instant::now));
        let threads @ 2.. = threads.unwrap_or_else(spare) else { return Box::new(sink) };
        let (session, workers, job) = Default::default();
        Box::new(Parallel {
            sink,
            make,
            session,
            threads,
            workers,
            job,
            sent: 0,
            received: 0,
            busy_since,
            flushed: None,
        })
    }

    fn start_workers(&mut self) {
        for _ in 0..std::mem::take(&mut self.threads) {
            let ((jobs, their_jobs), (their_lines, lines)) = (channel(), channel());
            let (make, session) = (self.make.clone(), self.session.clone());
            let run = move || work(|out| Box::new(make(out)), &session, their_jobs, their_lines);
            if std::thread::Builder::new().name("sysbeam-format".into()).spawn(run).is_ok() {
                self.workers.push(Worker { jobs, lines });
            }
        }
    }

    /// Returns false if there are no workers, and the call is still to be formatted.
    fn hand_out(&mut self, call: &Invocation, why: Option<Pause>) -> bool {
        if let (Some(flushed), Some(since)) = (self.flushed.take(), &mut self.busy_since)
            && flushed.elapsed() > REST
        {
            *since = Instant::now();
        }
        if self.workers.is_empty() {
            return false;
        }
        self.job.push((call.clone(), why));
        if self.job.len() == CALLS_PER_JOB {
            self.send_job();
        }
        true
    }

    fn send_job(&mut self) {
        let job = std::mem::replace(&mut self.job, Vec::with_capacity(CALLS_PER_JOB));
        let _ = self.workers[self.sent % self.workers.len()].jobs.send(job);
        self.sent += 1;
    }

    /// The sink, with the lines of all the calls so far.
    fn caught_up(&mut self) -> &mut S {
        if !self.job.is_empty() {
            self.send_job();
        }
        while self.received < self.sent {
            let (lines, job) =
                self.workers[self.received % self.workers.len()].lines.recv().unwrap_or_default();
            self.sink.append(&lines, job.iter().filter(|(_, why)| why.is_none()).count() as u64);
            self.received += 1;
        }
        &mut self.sink
    }
}

impl<S: CallLines, F: Fn(Buffer) -> S + Clone + Send + 'static> Sink for Parallel<S, F> {
    fn patience(&self) -> u64 {
        self.sink.patience()
    }

    fn unfinished(&mut self, call: &Invocation, why: Pause) -> bool {
        let writes_nothing = !S::SHOWS_ENTRIES && why == Pause::Interleaved;
        if writes_nothing || self.hand_out(call, Some(why)) {
            S::SHOWS_ENTRIES
        } else {
            self.sink.unfinished(call, why)
        }
    }

    fn event(&mut self, event: Event) {
        if let Event::Call(call) = event {
            if !self.hand_out(call, None) {
                self.sink.event(event);
            }
            return;
        }
        self.caught_up().event(event);
        if let Event::Start(session) = event {
            self.session = session.clone();
            if self.busy_since.is_none() {
                self.start_workers();
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.caught_up().flush()?;
        let was_idle = self.flushed.replace(Instant::now()).is_some();
        if !was_idle && self.busy_since.is_some_and(|since| since.elapsed() > BEHIND_AFTER) {
            self.start_workers();
        }
        Ok(())
    }
}
