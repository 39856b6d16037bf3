//! Lines in the style of perf trace.

mod events;
mod layout;
mod samples;

use std::io;

use sysbeam_decode::{
    Detail, Dialect, Event, Invocation, Outcome, Pause, Session, Signal, Sink, Task, Timing, Walker,
};
use sysbeam_stream::UNKNOWN_CPU;
use sysbeam_text::{Escapes, escape};

pub use self::layout::Layout;
use crate::buffer::{Buffer, Put};
use crate::task_text::{TaskText, put_service};
use crate::text::frame::waiting_line;
use crate::text::{
    CallText, TextStyle, TextValues, loss_warning, put_ending, put_errno, put_lost, put_signal,
    put_why,
};

const RED: &str = "\x1b[31m";
const YELLOW: &str = "\x1b[33m";
const PLAIN: &str = "\x1b[0m";
/// Durations in nanoseconds from which they are coloured.
const SLOW: u64 = 1_000_000;
const NOTABLE: u64 = 10_000;
const WHY_INDENT: usize = 25;
const NO_DURATION: &str = "(         ): ";

/// What the first column shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Timestamps {
    /// Milliseconds since the trace began.
    #[default]
    Relative,
    /// Milliseconds on the monotonic clock.
    Full,
    TimeOfDay,
}

/// How the lines look.
#[derive(Clone, Copy, Debug)]
pub struct PerfOptions {
    pub detail: Detail,
    pub timestamps: Timestamps,
    pub color: bool,
    /// Tracepoints are printed by the kernel's own format.
    pub uses_print_format: bool,
}

/// Which of a call's arguments a line shows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Arguments {
    All,
    /// Those that the line of the call's entry could not show.
    New,
}

/// Writes a line for each event.
pub struct PerfSink {
    out: Buffer,
    options: PerfOptions,
    layout: Layout,
    session: Session,
    style: TextStyle,
    result_style: TextStyle,
    last_task: TaskText,
}

#[inline(always)]
pub(crate) fn put_milliseconds(out: &mut Vec<u8>, nanoseconds: u64, width: usize) {
    let microseconds = nanoseconds.saturating_add(500) / 1000;
    match microseconds / 1000 {
        // As most durations are.
        0 => out.put_padded(0, width - 4, b' '),
        whole => out.put_padded(whole, width - 4, b' '),
    }
    let fraction = (microseconds % 1000) as u32;
    let digit = |unit: u32| b'0' + (fraction / unit % 10) as u8;
    out.extend_from_slice(&[b'.', digit(100), digit(10), digit(1)]);
}

impl PerfSink {
    pub fn new(out: Buffer, options: PerfOptions) -> PerfSink {
        let style = TextStyle::of(Dialect::Perf);
        let result_style = TextStyle { names_descriptors: false, ..style.clone() };
        PerfSink {
            out,
            options,
            layout: Layout::default(),
            session: Session::default(),
            style,
            result_style,
            last_task: TaskText::default(),
        }
    }

    pub fn with_layout(mut self, layout: Layout) -> PerfSink {
        self.style.keeps_prefixes = layout.shows_prefixes;
        self.result_style.keeps_prefixes = layout.shows_prefixes;
        PerfSink { layout, ..self }
    }

    fn time_and_cpu(&mut self, time: u64, cpu: u16) {
        if self.layout.shows_timestamp {
            self.timestamp(time);
            self.out.push(b' ');
        }
        if self.layout.shows_cpu {
            self.out.push(b'[');
            match cpu {
                UNKNOWN_CPU => self.out.put("???"),
                _ => self.out.put_padded(cpu.into(), 3, b'0'),
            }
            self.out.put("] ");
        }
    }

    fn timestamp(&mut self, time: u64) {
        let of_day = || self.session.local_time(self.session.wall_time(time));
        match self.options.timestamps {
            Timestamps::Relative => {
                put_milliseconds(&mut self.out, self.session.since_start(time), 10)
            }
            Timestamps::Full => put_milliseconds(&mut self.out, time, 10),
            Timestamps::TimeOfDay => {
                let Some(time) = of_day() else { return self.out.put("?") };
                for (part, after) in
                    [(time.hour(), b':'), (time.minute(), b':'), (time.second(), b'.')]
                {
                    self.out.put_padded(part.into(), 2, b'0');
                    self.out.push(after);
                }
                self.out.put_padded((time.nanoseconds() / 1000).into(), 6, b'0');
            }
        }
    }

    fn duration(&mut self, duration: Option<u64>) {
        if !self.layout.shows_duration {
            return;
        }
        let Some(duration) = duration else { return self.out.put(NO_DURATION) };
        let color = [(SLOW, RED), (NOTABLE, YELLOW)]
            .into_iter()
            .find(|(from, _)| self.options.color && duration >= *from);
        self.out.push(b'(');
        color.iter().for_each(|(_, color)| self.out.put(color));
        put_milliseconds(&mut self.out, duration, 6);
        self.out.put(" ms");
        color.iter().for_each(|_| self.out.put(PLAIN));
        self.out.put("): ");
    }

    fn task(&mut self, task: &Task) {
        self.last_task.put(&mut self.out, task, |out| {
            if self.layout.shows_service {
                put_service(out, task, &self.session);
            }
            if self.layout.shows_comm {
                escape(out, task.name(), Escapes::Octal, &[]);
                out.push(b'/');
            }
            out.put_int(task.tid);
            out.push(b' ');
        });
    }

    /// The start of a line that is not a call's.
    fn event_start(&mut self, time: u64, cpu: u16, task: &Task) {
        self.time_and_cpu(time, cpu);
        self.task(task);
    }

    fn call_start(&mut self, call: &Invocation) {
        self.time_and_cpu(call.entered, if call.entry_was_seen() { call.cpu } else { UNKNOWN_CPU });
        self.duration(call.duration());
        self.task(&call.task);
    }

    fn name_and_arguments(&mut self, call: &Invocation, which: Arguments) {
        let text = CallText {
            call,
            session: &self.session,
            detail: self.options.detail,
            style: &self.style,
        };
        let out = &mut *self.out;
        text.name(out);
        out.push(b'(');
        let shows_names = self.layout.shows_argument_names;
        let shows_zeros = !call.call.described || self.layout.shows_zeros || !shows_names;
        text.walk(out, |walker| {
            for field in call.call.arguments.shown_fields() {
                let is_old = which == Arguments::New
                    && !call.is_incomplete()
                    && walker.timing(field) == Timing::Entry;
                if !is_old {
                    walker.list_argument(field, shows_zeros, shows_names);
                }
            }
        });
        out.push(b')');
    }

    fn outcome(&mut self, call: &Invocation) {
        let out = &mut *self.out;
        match call.outcome {
            Outcome::Returned(_) => {
                let text = CallText {
                    call,
                    session: &self.session,
                    detail: self.options.detail,
                    style: &self.result_style,
                };
                out.put(" = ");
                text.walk(out, |walker| walker.result());
                CallText { style: &self.style, ..text }.notes(out);
            }
            Outcome::Failed(errno) | Outcome::Interrupted(errno) => {
                out.put(if matches!(call.outcome, Outcome::Failed(_)) {
                    " = -1 "
                } else {
                    " = ? "
                });
                put_errno(out, errno);
            }
            Outcome::NeverReturned => out.put(" = ?"),
            Outcome::Pending | Outcome::Detached => out.put(" ..."),
        }
    }

    fn call(&mut self, call: &Invocation) {
        if call.announced && call.outcome == Outcome::Detached {
            return;
        }
        if self.layout.shows_samples {
            samples::put_samples(&mut self.out, call);
        }
        self.call_start(call);
        let aligned_end = self.out.len() + self.layout.alignment.saturating_sub(1);
        if call.announced {
            self.out.put(" ... [continued]: ");
            self.name_and_arguments(call, Arguments::New);
            self.out.push(b')');
        } else {
            self.name_and_arguments(call, Arguments::All);
        }
        if self.out.len() < aligned_end {
            self.out.resize(aligned_end, b' ');
        }
        self.outcome(call);
        self.out.end_line();
        self.why(call);
        if call.outcome != Outcome::Pending {
            events::put_stack(&mut self.out, call.stack());
        }
    }

    fn why(&mut self, call: &Invocation) {
        if put_why(&mut self.out, WHY_INDENT, call) {
            self.out.end_line();
        }
    }

    /// Other lines have come since the call's entry, so its cause or stack needs a line to stand under.
    fn still_blocked(&mut self, call: &Invocation) {
        self.call_start(call);
        self.out.put(" ... [blocked]: ");
        self.name_and_arguments(call, Arguments::All);
        self.outcome(call);
        self.out.end_line();
        self.why(call);
    }

    fn kernel_event(&mut self, event: &sysbeam_decode::KernelEvent) {
        if matches!(event.of_type.class, sysbeam_decode::EventClass::Fault { .. }) {
            // As in perf it has the column of a duration, but empty, since none is measured.
            self.time_and_cpu(event.time, event.cpu);
            self.duration(None);
            self.task(&event.task);
        } else {
            self.event_start(event.time, event.cpu, &event.task);
        }
        events::put_event(self, event);
        self.out.end_line();
        events::put_stack(&mut self.out, event.stack());
    }

    fn signal(&mut self, signal: &Signal) {
        self.event_start(signal.time, signal.cpu, &signal.task);
        self.out.put(if signal.stopped { "--- stopped by " } else { "--- " });
        put_signal(&mut self.out, signal.number);
        if !signal.stopped {
            self.out.push(b' ');
            Walker::signal_info(
                signal,
                &self.session,
                &mut TextValues::new(&mut self.out, &self.style),
            );
        }
        self.out.put(" ---");
        self.out.end_line();
        if events::is_crash(signal) {
            events::put_stack(&mut self.out, signal.stack());
        }
    }
}

impl Sink for PerfSink {
    fn unfinished(&mut self, call: &Invocation, why: Pause) -> bool {
        if !call.announced {
            self.call(call);
        } else if why == Pause::Blocked && !(call.why().is_empty() && call.stack().is_empty()) {
            self.still_blocked(call);
        }
        if why == Pause::Blocked {
            if let Some(line) = waiting_line(call) {
                self.out.extend([b' '; WHY_INDENT]);
                self.out.put(&line);
                self.out.end_line();
            }
            events::put_stack(&mut self.out, call.stack());
        }
        true
    }

    fn event(&mut self, event: Event) {
        match event {
            Event::Start(session) => self.session = session.clone(),
            Event::Call(call) => self.call(call),
            Event::Kernel(event) => self.kernel_event(event),
            Event::Signal(signal) => self.signal(signal),
            Event::TaskExit(exit) => {
                self.event_start(exit.time, exit.cpu, &exit.task);
                put_ending(&mut self.out, exit.ending, exit.killer.as_ref());
                self.out.end_line();
            }
            Event::Map { map, .. } => crate::map::put_text(&mut self.out, &self.style, map),
            Event::Lost(gap) => {
                put_lost(&mut self.out, *gap);
                self.out.end_line();
            }
            Event::Notice { text, .. } => self.out.tell_user(text),
            Event::Summary { summary, .. } => crate::summary::put_summary(&mut self.out, summary),
            Event::End(end) => {
                if let Some(warning) = loss_warning(end) {
                    self.out.tell_user(&warning);
                }
            }
            Event::Detached(_) | Event::Fork(_) | Event::Exec(_) | Event::ClockStep { .. } => {}
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush_all()
    }
}

impl crate::parallel::CallLines for PerfSink {
    const SHOWS_ENTRIES: bool = true;

    fn append(&mut self, lines: &[u8], _: u64) {
        self.out.extend_from_slice(lines);
    }
}
