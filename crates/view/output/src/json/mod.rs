//! JSON Lines, as `docs/events.schema.json` describes them.

mod events;
mod strings;
mod summary;
mod values;

use std::io::{self, Write};

use sysbeam_abi::{AT_FDCWD, Format, Type, names};
use sysbeam_decode::{
    Bracket, Detail, End, Ending, Event, Exec, Fork, Gap, Invocation, Outcome, Pause, Session,
    Signal, Sink, Task, TaskExit, Walker,
};

use self::strings::{put_bytes, put_string};
use self::values::JsonValues;
use crate::buffer::{Buffer, Put};
use crate::task_text::TaskText;
use crate::text::{loss_warning, put_signal};

const FORMAT_VERSION: u32 = 1;

/// How the sink ends, by who reads its lines.
#[derive(Clone, Copy, Debug, Default)]
pub struct JsonOptions {
    /// Also say on standard error if events were lost.
    pub warns_of_loss: bool,
    /// End a trace that was cut short with a line of the type `cut`, for a converter to finish at.
    pub marks_cut: bool,
}

/// Writes an object for each event.
pub struct JsonSink {
    out: Buffer,
    detail: Detail,
    session: Session,
    events: u64,
    label: Vec<u8>,
    /// Those in the current call's arguments and notes. A filter may have had more of them named.
    shown_descriptors: Vec<i32>,
    last_task: TaskText,
    options: JsonOptions,
}

impl JsonSink {
    pub fn new(out: Buffer, detail: Detail) -> JsonSink {
        let (session, label, shown_descriptors, last_task) = Default::default();
        JsonSink {
            out,
            detail,
            session,
            events: 0,
            label,
            shown_descriptors,
            last_task,
            options: JsonOptions::default(),
        }
    }

    pub fn with_options(self, options: JsonOptions) -> JsonSink {
        JsonSink { options, ..self }
    }

    #[inline(always)]
    fn open(&mut self, kind: &str, time: u64) {
        self.out.put("{\"type\":\"");
        self.out.put_short(kind);
        self.out.put("\",\"time_ns\":");
        self.out.put_unsigned(self.session.since_start(time));
    }

    fn close(&mut self) {
        self.out.push(b'}');
        self.out.end_line();
    }

    #[inline(always)]
    fn key(&mut self, key: &str) {
        self.out.put(",\"");
        self.out.put(key);
        self.out.put("\":");
    }

    fn number(&mut self, key: &str, number: Option<impl itoa::Integer>) {
        self.key(key);
        match number {
            Some(number) => self.out.put_int(number),
            None => self.out.put("null"),
        }
    }

    fn signal_name(&mut self, number: Option<u32>) {
        self.key("signal");
        let Some(number) = number else { return self.out.put("null") };
        self.out.push(b'"');
        put_signal(&mut self.out, number);
        self.out.push(b'"');
    }

    fn task(&mut self, task: &Task) {
        self.last_task.put(&mut self.out, task, |out| {
            out.put(",\"pid\":");
            out.put_unsigned(task.pid.into());
            out.put(",\"tid\":");
            out.put_unsigned(task.tid.into());
            out.put(",\"comm\":");
            put_bytes(out, task.name(), false);
        });
    }

    fn invocation(&mut self, kind: &str, call: &Invocation) {
        self.open(kind, call.entered);
        self.key("duration_ns");
        match call.duration() {
            Some(duration) => self.out.put_unsigned(duration),
            None => self.out.put("null"),
        }
        self.task(&call.task);
        self.out.put(",\"abi\":\"");
        self.out.put_short(call.abi.name());
        self.out.put("\",\"nr\":");
        self.out.put_signed(call.kernel_number().into());
        self.out.put(",\"name\":\"");
        self.out.put_short(call.call.name);
        if call.call.name.is_empty() {
            self.out.put("syscall_");
            self.out.put_int(call.number);
        }
        self.out.put("\",\"args\":");
        let has_relative_path = self.arguments(call);
        self.outcome(call);
        self.notes(call);
        if call.tampered != Default::default() {
            let sysbeam_decode::Tampered { result, arguments, delayed } = call.tampered;
            let _ = write!(
                self.out,
                ",\"injected\":{{\"ret\":{result},\"args\":{arguments},\"delay\":{delayed}}}"
            );
        }
        self.descriptors(call, has_relative_path);
        events::put_stack(&mut self.out, call.stack());
        self.close();
    }

    /// Returns whether one is a relative path.
    fn arguments(&mut self, call: &Invocation) -> bool {
        self.shown_descriptors.clear();
        let mut values = JsonValues::new(&mut self.out);
        values.descriptors = Some(&mut self.shown_descriptors);
        let mut walker = Walker::new(call, &self.session, self.detail, &mut values);
        walker.visitor().open(Bracket::Struct);
        for field in call.call.arguments.shown_fields() {
            walker.list_argument(field, true, true);
        }
        walker.visitor().close(Bracket::Struct);
        values.saw_relative_path
    }

    fn outcome(&mut self, call: &Invocation) {
        let result =
            Walker::new(call, &self.session, self.detail, &mut JsonValues::new(&mut self.out))
                .result_number();
        self.key("ret");
        match if let Outcome::Failed(_) = call.outcome { Some(-1) } else { result } {
            Some(result @ ..0) => self.out.put_signed(result as i64),
            Some(result) => self.out.put_unsigned(result as u64),
            None => self.out.put("null"),
        }
        self.key("errno");
        match call.outcome {
            Outcome::Failed(number) | Outcome::Interrupted(number) => match names::errno(number) {
                Some(errno) => put_string(&mut self.out, errno.name),
                None => put_string(&mut self.out, &number.to_string()),
            },
            _ => self.out.put("null"),
        }
    }

    fn notes(&mut self, call: &Invocation) {
        let mut opening = ",\"notes\":{\"";
        for note in &call.call.notes {
            if Walker::new(call, &self.session, self.detail, &mut JsonValues::new(&mut self.out))
                .has_note(note)
            {
                for part in [std::mem::replace(&mut opening, ",\""), note.name, "\":"] {
                    self.out.put(part);
                }
                let mut values = JsonValues::new(&mut self.out);
                values.descriptors = Some(&mut self.shown_descriptors);
                if !Walker::new(call, &self.session, self.detail, &mut values).note(note) {
                    self.out.put("true");
                }
            }
        }
        self.out.put_short(if opening == ",\"" { "}" } else { "" });
    }

    fn descriptors(&mut self, call: &Invocation, has_relative_path: bool) {
        self.out.put(",\"fds\":{");
        let all = || call.at_exit.descriptors().chain(call.at_entry.descriptors());
        let is_result = |number: i32| {
            call.outcome == Outcome::Returned(number as u64)
                && call
                    .call
                    .result
                    .contains(&mut |ty| matches!(ty, Type::Int(_, Format::Descriptor)))
        };
        let mut opening = "\"";
        for (index, (number, descriptor)) in all().enumerate() {
            let is_shown = match number {
                AT_FDCWD => has_relative_path,
                _ => self.shown_descriptors.contains(&number) || is_result(number),
            };
            // A number that the call both takes and returns, as dup2 does, gets its new name.
            if is_shown && !all().take(index).any(|(earlier, _)| earlier == number) {
                self.out.put_short(std::mem::replace(&mut opening, ",\""));
                self.out.put_signed(number.into());
                self.out.put("\":");
                let mut label = &descriptor.name;
                if descriptor.socket.is_some() || descriptor.deleted {
                    self.label.clear();
                    descriptor.write_label(&mut self.label);
                    label = &self.label;
                }
                put_bytes(&mut self.out, label, descriptor.name.starts_with(b".../"));
            }
        }
        self.out.push(b'}');
    }

    fn start(&mut self, session: &Session) {
        self.session = session.clone();
        let time = session.utc(session.start).map(|time| time.to_string()).unwrap_or_default();
        let _ = write!(self.out, "{{\"type\":\"start\",\"version\":{FORMAT_VERSION}");
        for (key, text) in [
            ("time", &time),
            ("host", &session.host),
            ("kernel", &session.kernel),
            ("arch", &session.arch),
        ] {
            self.key(key);
            put_string(&mut self.out, text);
        }
        self.close();
    }

    fn call(&mut self, call: &Invocation) {
        self.events += 1;
        self.invocation("syscall", call);
    }

    fn kernel_event(&mut self, event: &sysbeam_decode::KernelEvent) {
        self.events += 1;
        self.open("event", event.time);
        self.task(&event.task);
        events::put_event(&mut self.out, event, self.detail.limit);
        self.close();
    }

    fn signal(&mut self, signal: &Signal) {
        self.open(if signal.stopped { "stopped" } else { "signal" }, signal.time);
        self.task(&signal.task);
        self.signal_name(Some(signal.number));
        if !signal.stopped {
            self.events += 1;
            self.key("info");
            Walker::signal_info(signal, &self.session, &mut JsonValues::new(&mut self.out));
            events::put_stack(&mut self.out, signal.stack());
        }
        self.close();
    }

    fn task_exit(&mut self, exit: &TaskExit) {
        self.events += 1;
        self.open("exit", exit.time);
        self.task(&exit.task);
        let (code, signal, core_dumped) = match exit.ending {
            Ending::Exited(code) => (Some(code), None, false),
            Ending::Killed { signal, core_dumped } => (None, Some(signal), core_dumped),
        };
        self.number("code", code);
        self.signal_name(signal);
        self.out.put(if core_dumped { ",\"core_dumped\":true" } else { "" });
        self.close();
    }

    fn fork(&mut self, fork: &Fork) {
        self.open("fork", fork.time);
        self.task(&fork.task);
        self.number("child_pid", Some(fork.child_pid));
        self.number("child_tid", Some(fork.child_tid));
        self.close();
    }

    fn exec(&mut self, exec: &Exec) {
        self.open("exec", exec.time);
        self.task(&exec.task);
        self.key("filename");
        put_bytes(&mut self.out, exec.filename, false);
        self.number("old_tid", Some(exec.old_tid));
        self.close();
    }

    fn map(&mut self, time: u64, map: &sysbeam_stream::MapDump) {
        self.open("map", time);
        self.key("name");
        put_string(&mut self.out, &map.name);
        self.key("entries");
        crate::map::show_entries(map, &mut JsonValues::new(&mut self.out));
        self.close();
    }

    fn clock_step(&mut self, time: u64) {
        self.open("clock", time);
        self.key("time");
        put_string(
            &mut self.out,
            &self.session.utc(time).map(|it| it.to_string()).unwrap_or_default(),
        );
        self.close();
    }

    fn lost(&mut self, gap: Gap) {
        self.open("lost", gap.time);
        self.number("count", Some(gap.count));
        self.out.put(if gap.is_exact { "" } else { ",\"is_exact\":false" });
        self.close();
    }

    fn notice(&mut self, time: u64, text: &str) {
        self.open("notice", time);
        self.key("text");
        put_string(&mut self.out, text);
        self.close();
    }

    fn end(&mut self, end: &End) {
        if let Some(warning) = loss_warning(end).filter(|_| self.options.warns_of_loss) {
            self.out.tell_user(&warning);
        }
        if end.is_cut {
            self.out.put(if self.options.marks_cut { "{\"type\":\"cut\"}\n" } else { "" });
            return;
        }
        // Each skipped run may have been an event, and the count is then an upper bound.
        let _ = write!(
            self.out,
            "{{\"type\":\"end\",\"events\":{},\"lost\":{}",
            self.events,
            end.lost.saturating_add(end.skipped_runs)
        );
        self.out.put(if end.lost_is_exact { "" } else { ",\"lost_is_exact\":false" });
        if end.undecided > 0 {
            self.key("undecided");
            self.out.put_unsigned(end.undecided);
        }
        self.close();
    }
}

impl Sink for JsonSink {
    fn patience(&self) -> u64 {
        200_000_000
    }

    fn unfinished(&mut self, call: &Invocation, why: Pause) -> bool {
        if why == Pause::Blocked {
            self.invocation("blocked", call);
        }
        false
    }

    fn event(&mut self, event: Event) {
        match event {
            Event::Start(session) => self.start(session),
            Event::Call(call) => self.call(call),
            Event::Kernel(event) => self.kernel_event(event),
            Event::Signal(signal) => self.signal(signal),
            Event::TaskExit(exit) => self.task_exit(exit),
            Event::Detached(_) => {}
            Event::Fork(fork) => self.fork(fork),
            Event::Exec(exec) => self.exec(exec),
            Event::Map { time, map } => self.map(time, map),
            Event::ClockStep { time } => self.clock_step(time),
            Event::Lost(gap) => self.lost(*gap),
            Event::Notice { time, text } => self.notice(time, text),
            Event::Summary { time, summary } => self.put_summary(time, summary),
            Event::End(end) => self.end(end),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush_all()
    }
}

impl crate::parallel::CallLines for JsonSink {
    const SHOWS_ENTRIES: bool = false;

    fn append(&mut self, lines: &[u8], calls: u64) {
        self.out.extend_from_slice(lines);
        self.events += calls;
    }
}
