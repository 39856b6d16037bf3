//! Lines in the style of strace.

mod call;
mod dump;
mod lifecycle;
mod options;
mod output;
mod prefix;
mod stack;
mod summary;
mod tracees;

use std::io;
use std::rc::Rc;

use sysbeam_decode::{Dialect, Event, Invocation, Outcome, Pause, Session, Signal, Sink, Walker};

use self::call::CallLine;
pub use self::dump::Transfer;
pub use self::options::{
    AttachedThread, Clock, NumberSet, PidPrefix, Precision, Quiet, StraceOptions,
};
pub use self::output::StraceOutput;
use self::output::{Output, Outputs};
pub use self::summary::{Column, Statistic, SummaryTable};
use self::tracees::{Progress, Tracees};
use crate::buffer::Put;
use crate::text::frame::waiting_line;
pub use crate::text::{ConstantStyle, Labels, Palette};
use crate::text::{Pen, Role, TextStyle, TextValues, loss_warning, put_lost, put_signal, put_why};

/// Nanoseconds after which a call's entry is shown although the call has not ended.
const PATIENCE: u64 = 20_000_000;

/// A stack breaks the line in two, which a short sleep is not worth.
const PATIENCE_WITH_STACKS: u64 = 500_000_000;

const WHY_INDENT: usize = 4;

fn show_why(output: &mut Output, call: &Invocation) {
    if output.write(Role::Plain, |out| put_why(out, WHY_INDENT, call)) {
        output.end_line();
    }
}

/// Writes what strace would.
pub struct StraceSink {
    outputs: Outputs,
    options: StraceOptions,
    session: Session,
    style: TextStyle,
    tracees: Tracees,
    last_line_time: Option<u64>,
    calls: u64,
}

impl StraceSink {
    pub fn new(output: StraceOutput, mut options: StraceOptions) -> StraceSink {
        let style = TextStyle {
            escapes: options.escapes,
            names_descriptors: options.labels != Labels::default(),
            labels: options.labels,
            constants: options.constants,
            pen: options.palette.take().map(|palette| Rc::new(Pen::new(palette))),
            ..TextStyle::of(Dialect::Strace)
        };
        StraceSink {
            outputs: Outputs::new(output, style.pen.clone()),
            options,
            session: Session::default(),
            style,
            tracees: Tracees::default(),
            last_line_time: None,
            calls: 0,
        }
    }

    fn line_of<'a>(&'a mut self, call: &'a Invocation) -> (CallLine<'a>, &'a mut Output) {
        let line = CallLine {
            call,
            session: &self.session,
            options: &self.options,
            style: &self.style,
            tracees: &self.tracees,
            detail: (self.options.detail_of)(call.abi, call.number.into()),
        };
        (line, self.outputs.of(call.task.tid))
    }

    /// Begins the call's line, with the arguments that are known.
    fn show_entry(&mut self, call: &Invocation) -> Progress {
        let task = self.note_entry(call);
        self.begin_line(&task, call.entered, Some(call));
        let (mut progress, (line, output)) = (Progress::default(), self.line_of(call));
        line.name(output);
        output.text(Role::Punctuation, "(");
        line.arguments(output, &mut progress);
        output.open_for = Some(call.task.tid);
        progress
    }

    /// Goes on with a call whose entry has been shown, on a new line if another came between.
    fn resume(&mut self, call: &Invocation) -> Progress {
        self.announce_newborn();
        let tracee = self.tracees.of(&call.task);
        tracee.before_exec = None;
        let mut progress = tracee.progress;
        if self.outputs.of(call.task.tid).open_for != Some(call.task.tid) {
            self.begin_line(&call.task, call.ended, Some(call));
            let (line, output) = self.line_of(call);
            output.text(Role::Plain, "<... ");
            line.name(output);
            output.text(Role::Plain, " resumed>");
        }
        if call.raw_result().is_some() {
            let (line, output) = self.line_of(call);
            line.arguments(output, &mut progress);
        }
        progress
    }

    fn show_call(&mut self, call: &Invocation) {
        if call.outcome == Outcome::Detached {
            if !call.announced {
                self.show_entry(call);
            }
            return self.detach(call.task.tid);
        }
        let progress = if call.announced { self.resume(call) } else { self.show_entry(call) };
        let (line, output) = self.line_of(call);
        if !progress.is_complete {
            output.text(Role::Plain, " <unfinished ...>");
        }
        line.result(output);
        if call.raw_result().is_some() {
            dump::dump(&mut output.buffer, call, line.options);
        }
        if line.options.shows_causes {
            show_why(output, call);
        }
        stack::show(output, call.stack(), line.options);
    }

    /// Says what a call whose entry has been shown is blocked on, under a line of that call.
    fn show_blockage(&mut self, call: &Invocation) {
        let is_last = self.outputs.of(call.task.tid).open_for == Some(call.task.tid);
        if !is_last {
            // Its time is past, and must not become that of the latest line.
            self.begin_line(&call.task, self.last_line_time.unwrap_or(call.entered), Some(call));
        }
        let (line, output) = self.line_of(call);
        if is_last {
            output.interrupt();
        } else {
            output.text(Role::Plain, "<... ");
            line.name(output);
            output.text(Role::Plain, " blocked>");
            output.end_line();
        }
        if line.options.shows_causes {
            show_why(output, call);
        }
        if let Some(text) = waiting_line(call).filter(|_| line.options.frame_limit > 0) {
            output.text(Role::Plain, &format!("{:WHY_INDENT$}{text}", ""));
            output.end_line();
        }
        stack::show(output, call.stack(), line.options);
    }

    fn call(&mut self, call: &Invocation) {
        if self.options.shows_lines {
            self.show_call(call);
        } else {
            self.note_entry(call);
        }
        self.announce_newborn();
        self.calls += 1;
        if self.options.call_limit == Some(self.calls) {
            self.say("System call limit has been reached, detaching tracees");
        }
    }

    fn signal(&mut self, signal: &Signal) {
        self.announce_newborn();
        let tid = signal.task.tid;
        self.tracees.of(&signal.task).task = signal.task;
        if !self.options.shows_lines {
            return;
        }
        self.begin_line(&signal.task, signal.time, None);
        let output = self.outputs.of(tid);
        output.write(Role::Plain, |out| {
            out.put(if signal.stopped { "--- stopped by " } else { "--- " });
            put_signal(out, signal.number);
        });
        if !signal.stopped {
            let notes =
                |out: &mut Vec<u8>, id| self.tracees.put_pid_notes(out, id, tid, &self.options);
            output.write(Role::Value, |out| {
                out.push(b' ');
                let mut values = TextValues::new(out, &self.style);
                values.after_pid = Some(&notes);
                Walker::signal_info(signal, &self.session, &mut values);
            });
        }
        output.text(Role::Plain, " ---");
        output.end_line();
        stack::show(output, signal.stack(), &self.options);
    }
}

impl Sink for StraceSink {
    fn patience(&self) -> u64 {
        if self.options.frame_limit > 0 { PATIENCE_WITH_STACKS } else { PATIENCE }
    }

    fn unfinished(&mut self, call: &Invocation, why: Pause) -> bool {
        // In a thread's own file nothing comes between, unless an exec moves it to another.
        let is_alone = self.outputs.are_separate() && !call.call.executes;
        if !self.options.shows_lines || is_alone && why == Pause::Interleaved {
            return call.announced;
        }
        if !call.announced {
            self.tracees.of(&call.task).progress = self.show_entry(call);
        }
        let has_cause = self.options.shows_causes && !call.why().is_empty();
        let has_stack = self.options.frame_limit > 0 && !call.stack().is_empty();
        if why == Pause::Blocked && (has_cause || has_stack) {
            self.show_blockage(call);
        }
        true
    }

    fn event(&mut self, event: Event) {
        match event {
            Event::Start(session) => {
                self.session = session.clone();
                self.attach_all();
            }
            Event::Call(call) => self.call(call),
            Event::Signal(signal) => self.signal(signal),
            Event::TaskExit(exit) => self.note_exit(exit),
            Event::Detached(task) => self.detach(task.tid),
            Event::Fork(fork) => {
                self.announce_newborn();
                self.tracees.fork(fork);
            }
            Event::Exec(exec) => self.note_exec(exec),
            Event::Lost(gap) => {
                // Whose events they were is not known, so every file has the gap.
                for output in self.outputs.all() {
                    output.interrupt();
                    output.write(Role::Error, |out| put_lost(out, *gap));
                    output.end_line();
                }
            }
            Event::Notice { text, .. } => {
                self.outputs.shared.interrupt();
                self.outputs.shared.buffer.tell_user(text);
            }
            Event::Summary { summary, .. } => {
                self.detach_all();
                if let Some(table) = &self.options.summary {
                    table.write(&mut self.outputs.shared.buffer, summary);
                }
            }
            Event::End(end) => {
                self.detach_all();
                if let Some(warning) = loss_warning(end) {
                    self.outputs.shared.buffer.tell_user(&warning);
                }
            }
            Event::Kernel(_) | Event::Map { .. } | Event::ClockStep { .. } => {}
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.outputs.flush()
    }
}
