//! The flight recorder: a source that keeps only the newest records of another, and hands them
//! on when something happens.

#![deny(clippy::wildcard_enum_match_arm)]

mod causes;
mod request;
mod window;

use sysbeam_decode::Filter;
use sysbeam_stream::layout::{
    EnterRecord, ExitRecord, RECORD_ENTER, RECORD_EXIT, RECORD_NOTICE, RECORD_TICK,
};
use sysbeam_stream::{
    Completion, Error, Malformed, Record, RecordBuilder, Records, Relay, Role, Source, header,
    header_of,
};

use self::causes::{Cause, Causes};
pub use self::window::Extent;
use self::window::Window;

/// What stays allocated of the output between dumps.
const IDLE_CAPACITY: usize = 64 * 1024;

/// What to keep, and when to hand it on.
pub struct FlightRecorder {
    window: Window,
    relay: Relay,
    causes: Causes,
    /// Events let go since the last dump.
    dropped: u64,
    /// Some of them went for want of memory.
    was_full: bool,
    has_dumped: bool,
    out: Vec<u8>,
}

impl FlightRecorder {
    /// Keeps `extent`, in at most `most_bytes`. `targets` are the processes, besides the command,
    /// whose failure is a cause; a call that `trigger` keeps is another. Takes over SIGUSR2.
    pub fn new(
        extent: Extent,
        most_bytes: usize,
        targets: Vec<u32>,
        trigger: Option<Box<dyn Filter>>,
    ) -> FlightRecorder {
        request::listen_unless_ignored();
        FlightRecorder {
            window: Window::new(extent, most_bytes),
            relay: Relay::default(),
            causes: Causes::new(targets, trigger),
            dropped: 0,
            was_full: false,
            has_dumped: false,
            out: Vec::new(),
        }
    }

    /// The source that has only the dumps of `source`.
    pub fn around(self, source: Box<dyn Source>) -> Box<dyn Source> {
        request::listen();
        Box::new(Dumps { source, recorder: self })
    }

    fn take_all(&mut self, batch: &[u8]) -> Result<(), Malformed> {
        let (is_triggered, mut latest) = (self.causes.has_trigger(), None);
        for bytes in Records(batch) {
            let (bytes, header) = bytes.map(|bytes| (bytes, header_of(bytes)))?;
            let is_exit = header.kind == RECORD_EXIT && bytes.len() >= size_of::<ExitRecord>();
            let is_entry = header.kind == RECORD_ENTER && bytes.len() >= size_of::<EnterRecord>();
            // Nearly all are of these kinds, which call for nothing but a place in the window.
            if (is_entry || is_exit) && !is_triggered && !request::is_before(header.time) {
                self.window.push(bytes, is_exit);
                latest = Some(header.time);
            } else {
                latest.take().into_iter().for_each(|time| self.trim(time));
                self.take(bytes)?;
            }
        }
        latest.into_iter().for_each(|time| self.trim(time));
        Ok(())
    }

    fn take(&mut self, bytes: &[u8]) -> Result<(), Malformed> {
        let (record, time) = (Record::parse(bytes)?, header_of(bytes).time);
        let is_end = matches!(record, Record::End(_));
        // What happened before the signal may still have been on its way when it came.
        if request::take_if_before(if is_end { u64::MAX } else { time }) {
            self.trim(time);
            self.dump(Cause::New("SIGUSR2".into()), time);
        }
        match record.role() {
            Role::Setting | Role::Report => self.out.extend_from_slice(bytes),
            Role::Progress => self.trim(time),
            role @ (Role::Lost(_)
            | Role::Skipped(_)
            | Role::Event
            | Role::Aside
            | Role::Step(_)) => {
                self.window.push(bytes, role.is_event());
                self.trim(time);
            }
        }
        // A command that has died of the same Ctrl-C has had its dump.
        let is_repeated =
            matches!(record, Record::Stopping(_)) && self.has_dumped && self.window.is_empty();
        if let Some(cause) = self.causes.see(&record).filter(|_| !is_repeated) {
            self.dump(cause, time);
        }
        if is_end {
            self.end(bytes, time);
        }
        Ok(())
    }

    fn trim(&mut self, now: u64) {
        loop {
            let is_due = self.window.is_oldest_due(now);
            if !(is_due || self.window.is_overfull()) || !self.drop_oldest() {
                return;
            }
            self.was_full = !is_due;
        }
    }

    /// Returns false if the window is empty.
    fn drop_oldest(&mut self) -> bool {
        let Some((record, bytes)) = self.window.pop() else { return false };
        let is_owed = self.relay.withhold(&record, bytes);
        self.dropped += u64::from(record.role().is_event() && !is_owed);
        true
    }

    fn tell(&mut self, time: u64, text: &str) {
        RecordBuilder::new(&mut self.out, &header(RECORD_NOTICE, time))
            .bytes(format!("flight recorder: {text}").as_bytes());
    }

    fn dump(&mut self, cause: Cause, time: u64) {
        let (kept, dropped) = (self.window.events(), std::mem::take(&mut self.dropped));
        let limit = if self.was_full { " (no more fit into --last-size)" } else { "" };
        let counts = format!("{kept} events kept{limit}, {dropped} dropped before them");
        match cause {
            Cause::New(cause) => self.tell(time, &format!("{cause}; {counts}")),
            Cause::Same if dropped > 0 => self.tell(time, &counts),
            Cause::Same => {}
        }
        (self.was_full, self.has_dumped) = (false, true);
        self.relay.catch_up(&mut self.out);
        while let Some((record, bytes)) = self.window.pop() {
            self.relay.pass(&record, bytes, &mut self.out);
        }
        // This shows the calls that are blocked, and makes a recording whole up to here.
        RecordBuilder::new(&mut self.out, &header(RECORD_TICK, time));
    }

    fn end(&mut self, end: &[u8], time: u64) {
        while self.drop_oldest() {}
        self.relay.settle(&mut self.out);
        if self.dropped > 0 {
            let text = format!("nothing called for the last {} events; all dropped", self.dropped);
            self.tell(time, &text);
        }
        if let count @ 1.. = self.causes.undecided() {
            let calls = if count == 1 { "call" } else { "calls" };
            let text = format!(
                "--trigger could not be decided for {count} {calls}: it needs what was cut or could not be read; a higher --string-limit captures more, in a live trace or a new recording"
            );
            self.tell(time, &text);
        }
        self.out.extend_from_slice(end);
    }
}

struct Dumps {
    source: Box<dyn Source>,
    recorder: FlightRecorder,
}

impl Source for Dumps {
    fn next_batch(&mut self) -> Result<Option<&[u8]>, Error> {
        let recorder = &mut self.recorder;
        recorder.out.clear();
        recorder.out.shrink_to(IDLE_CAPACITY);
        let Some(batch) = self.source.next_batch()? else { return Ok(None) };
        recorder.take_all(batch).map_err(|damage| Error::other(damage.to_string()))?;
        Ok(Some(&recorder.out))
    }

    fn stop(&mut self) {
        self.source.stop();
    }

    fn finish(self: Box<Self>) -> Result<Completion, Error> {
        self.source.finish()
    }
}
