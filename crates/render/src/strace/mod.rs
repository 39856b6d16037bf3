//! Lines in the style of strace.

use std::io;

use sysbeam_decode::{
    Detail, Dialect, End, Invocation, Outcome, Session, Signal, Sink, TaskExit, Walker,
};

use crate::buffer::{Buffer, Put};
use crate::escape::Escapes;
use crate::text::{
    CallText, TextStyle, TextValues, loss_warning, put_ending, put_errno, put_lost, put_signal,
};

/// How the lines look.
#[derive(Clone, Copy, Debug)]
pub struct StraceOptions {
    pub detail: Detail,
    /// Where results are aligned.
    pub column: usize,
    pub names_descriptors: bool,
}

/// Writes what strace would.
pub struct StraceSink {
    out: Buffer,
    options: StraceOptions,
    session: Session,
    style: TextStyle,
}

impl StraceSink {
    pub fn new(out: Buffer, options: StraceOptions) -> StraceSink {
        let style = TextStyle {
            dialect: Dialect::Strace,
            escapes: Escapes::Octal,
            names_descriptors: options.names_descriptors,
        };
        StraceSink { out, options, session: Session::default(), style }
    }
}

impl Sink for StraceSink {
    fn start(&mut self, session: &Session) {
        self.session = session.clone();
    }

    fn call(&mut self, call: &Invocation) {
        let text = CallText {
            call,
            session: &self.session,
            detail: self.options.detail,
            style: &self.style,
        };
        let out = &mut *self.out;
        let line_start = out.len();
        text.name(out);
        out.push(b'(');
        text.walk(out, |walker| {
            let mut separator = "";
            for field in call.call.arguments.shown_fields() {
                if walker.has(field) {
                    walker.visitor().syntax(std::mem::replace(&mut separator, ", "));
                    if field.labelled {
                        walker.visitor().syntax(field.label);
                        walker.visitor().syntax("=");
                    }
                    walker.argument(field);
                }
            }
        });
        out.put(") ");
        out.resize(out.len().max(line_start + self.options.column), b' ');
        match call.outcome {
            Outcome::Returned(_) => {
                out.put("= ");
                text.walk(out, |walker| walker.result());
                text.notes(out);
            }
            Outcome::Failed(errno) | Outcome::Interrupted(errno) => {
                out.put(if matches!(call.outcome, Outcome::Failed(_)) { "= -1 " } else { "= ? " });
                put_errno(out, errno);
            }
            _ => out.put("= ?"),
        }
        self.out.end_line();
    }

    fn signal(&mut self, signal: &Signal) {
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
    }

    fn task_exit(&mut self, exit: &TaskExit) {
        put_ending(&mut self.out, exit.ending);
        self.out.end_line();
    }

    fn lost(&mut self, _: u64, count: u64) {
        put_lost(&mut self.out, count);
        self.out.end_line();
    }

    fn notice(&mut self, _: u64, text: &str) {
        self.out.tell_user(text);
    }

    fn end(&mut self, end: &End) {
        loss_warning(end).iter().for_each(|warning| self.out.tell_user(warning));
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush_all()
    }
}
