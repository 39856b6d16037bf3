//! Events as lines with named members, as `docs/events.schema.json` describes them.
//!
//! This is the one place that says what a line holds. JSON, Perfetto and Parquet are each an
//! [`Encoder`] of the same pieces, so they cannot disagree.

mod call;
mod events;
mod killer;
mod summary;
mod tree;
mod values;
mod why;

use std::io;

use sysbeam_abi::names;
use sysbeam_decode::{Detail, End, Ending, Event, Invocation, Pause, Session, Sink, Task, Walker};

use self::call::CallMembers;
pub use self::tree::{Nest, Piece, Tree};
use self::values::TreeValues;
use crate::text::loss_warning;

/// The line whose pieces an encoder has just been given.
pub struct Line<'a> {
    /// Its `type`.
    pub kind: &'static str,
    /// On the session's clock. Only the last line has none.
    pub time: Option<u64>,
    pub event: Event<'a>,
    pub session: &'a Session,
}

impl Line<'_> {
    /// Nanoseconds since the epoch.
    pub fn unix_time(&self) -> Option<i64> {
        let (seconds, nanos) = self.session.wall_time(self.time?.max(self.session.start));
        seconds.checked_mul(1_000_000_000)?.checked_add(nanos.into())
    }
}

/// Writes lines in one format. An error is kept for the next flush.
pub trait Encoder: Tree {
    fn end_line(&mut self, line: &Line);

    /// Says a notice to the user, unless its line is enough.
    fn tell_notice(&mut self, text: &str);

    /// Says to the user that events were lost, unless the last line is enough.
    fn tell_loss(&mut self, text: &str) {
        self.tell_notice(text);
    }

    /// No more lines follow. A trace that was cut short, or has failed, gets here without an `end`.
    /// It can be called twice.
    fn finish(&mut self) {}

    fn flush(&mut self) -> io::Result<()>;
}

/// The sink of every format but text.
pub struct StructuredSink<E: Encoder> {
    pub(crate) out: E,
    pub(crate) events: u64,
    calls: CallMembers,
    session: Session,
}

#[inline]
fn add_service(out: &mut impl Tree, task: &Task, session: &Session) {
    session.with_service(task, |name| {
        out.add(Piece::Member("service"));
        out.bytes(name, false);
    });
}

fn add_signal(out: &mut impl Tree, number: u32) {
    match names::signal(number.into()) {
        Some(name) => out.member("signal", Piece::Text(name.full)),
        None => out.member("signal", Piece::Word(format_args!("{number}"))),
    }
}

fn add_ending(out: &mut impl Tree, ending: Ending) {
    match ending {
        Ending::Exited(code) => {
            out.member("code", Piece::Unsigned(code.into()));
            out.member("signal", Piece::Null);
        }
        Ending::Killed { signal, core_dumped } => {
            out.member("code", Piece::Null);
            add_signal(out, signal);
            if core_dumped {
                out.member("core_dumped", Piece::Bool(true));
            }
        }
    }
}

impl<E: Encoder> StructuredSink<E> {
    pub fn new(out: E, detail: Detail) -> Self {
        let (calls, session) = (CallMembers::new(detail), Session::default());
        StructuredSink { out, events: 0, calls, session }
    }

    /// Writes a line with its time, its thread if it has one, and the members that `fill` adds.
    #[inline(always)]
    fn line(
        &mut self,
        event: Event,
        kind: &'static str,
        time: u64,
        task: Option<&Task>,
        fill: impl FnOnce(&mut Self),
    ) {
        self.out.add(Piece::Line(kind));
        self.out.member("time_ns", Piece::Unsigned(self.session.since_start(time)));
        if let Some(task) = task {
            self.out.task(task);
            add_service(&mut self.out, task, &self.session);
        }
        fill(self);
        self.out.end_line(&Line { kind, time: Some(time), event, session: &self.session });
    }

    fn call(&mut self, kind: &'static str, call: &Invocation) {
        self.line(Event::Call(call), kind, call.entered, None, |sink| {
            sink.calls.add(&mut sink.out, call, &sink.session);
        });
    }

    fn utc(&self, time: u64) -> String {
        self.session.utc(time).map(|time| time.to_string()).unwrap_or_default()
    }

    fn end(&mut self, end: &End) {
        if let Some(warning) = loss_warning(end) {
            self.out.tell_loss(&warning);
        }
        if !end.is_cut {
            self.out.add(Piece::Line("end"));
            self.out.member("events", Piece::Unsigned(self.events));
            // Each skipped run may have been an event, and the count is then an upper bound.
            self.out.member("lost", Piece::Unsigned(end.lost.saturating_add(end.skipped_runs)));
            if !end.lost_is_exact {
                self.out.member("lost_is_exact", Piece::Bool(false));
            }
            if end.undecided > 0 {
                self.out.member("undecided", Piece::Unsigned(end.undecided));
            }
            let (event, session) = (Event::End(end), &self.session);
            self.out.end_line(&Line { kind: "end", time: None, event, session });
        }
        self.out.finish();
    }
}

impl<E: Encoder> Sink for StructuredSink<E> {
    fn patience(&self) -> u64 {
        200_000_000
    }

    fn unfinished(&mut self, call: &Invocation, why: Pause) -> bool {
        if why == Pause::Blocked {
            self.call("blocked", call);
        }
        false
    }

    fn event(&mut self, event: Event) {
        match event {
            Event::Start(session) => {
                self.session = session.clone();
                let Session { start, host, kernel, arch, .. } = session;
                self.out.start([&self.utc(*start), host, kernel, arch].map(|it| Some(it.as_str())));
                self.out.end_line(&Line { kind: "start", time: Some(*start), event, session });
            }
            Event::Call(call) => {
                self.events += 1;
                self.call("syscall", call);
            }
            Event::Kernel(it) => self.line(event, "event", it.time, Some(&it.task), |sink| {
                sink.events += 1;
                events::add_event(&mut sink.out, it, sink.calls.detail.limit);
            }),
            Event::Signal(it) if it.stopped => {
                self.line(event, "stopped", it.time, Some(&it.task), |sink| {
                    add_signal(&mut sink.out, it.number);
                })
            }
            Event::Signal(it) => self.line(event, "signal", it.time, Some(&it.task), |sink| {
                sink.events += 1;
                add_signal(&mut sink.out, it.number);
                sink.out.add(Piece::Member("info"));
                Walker::signal_info(it, &sink.session, &mut TreeValues::new(&mut sink.out));
                events::add_stack(&mut sink.out, it.stack());
            }),
            Event::TaskExit(it) => self.line(event, "exit", it.time, Some(&it.task), |sink| {
                sink.events += 1;
                add_ending(&mut sink.out, it.ending);
                it.killer.iter().for_each(|killer| killer::add_killer(&mut sink.out, killer));
            }),
            Event::Detached(_) => {}
            Event::Fork(it) => self.line(event, "fork", it.time, Some(&it.task), |sink| {
                sink.out.member("child_pid", Piece::Unsigned(it.child_pid.into()));
                sink.out.member("child_tid", Piece::Unsigned(it.child_tid.into()));
            }),
            Event::Exec(it) => self.line(event, "exec", it.time, Some(&it.task), |sink| {
                sink.out.add(Piece::Member("filename"));
                sink.out.bytes(it.filename, false);
                sink.out.member("old_tid", Piece::Unsigned(it.old_tid.into()));
                if !it.command_line.bytes.is_empty() {
                    sink.out.add(Piece::Member("argv"));
                    sink.out.command_line(it.command_line);
                }
            }),
            Event::Map { time, map } => self.line(event, "map", time, None, |sink| {
                sink.out.member("name", Piece::Text(&map.name));
                sink.out.add(Piece::Member("entries"));
                crate::map::show_entries(map, &mut TreeValues::new(&mut sink.out));
            }),
            Event::ClockStep { time } => self.line(event, "clock", time, None, |sink| {
                sink.out.member("time", Piece::Text(&sink.utc(time)));
            }),
            Event::Lost(gap) => self.line(event, "lost", gap.time, None, |sink| {
                sink.out.member("count", Piece::Unsigned(gap.count));
                if !gap.is_exact {
                    sink.out.member("is_exact", Piece::Bool(false));
                }
            }),
            Event::Notice { time, text } => {
                self.line(event, "notice", time, None, |sink| {
                    sink.out.member("text", Piece::Text(text))
                });
                self.out.tell_notice(text);
            }
            Event::Summary { time, summary } => {
                for table in summary::tables(summary) {
                    self.line(event, "summary", time, None, |sink| {
                        summary::add_table(&mut sink.out, summary, table);
                    });
                }
                for call in summary.blocked() {
                    self.line(event, "still_blocked", time, Some(&call.task), |sink| {
                        summary::add_blocked(&mut sink.out, &call);
                    });
                }
            }
            Event::End(end) => self.end(end),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl<E: Encoder> Drop for StructuredSink<E> {
    /// A trace that ends in an error still makes a whole file.
    fn drop(&mut self) {
        self.out.finish();
        if let Err(cause) = self.out.flush() {
            self.out.tell_notice(&format!("cannot finish the output: {cause}"));
        }
    }
}
