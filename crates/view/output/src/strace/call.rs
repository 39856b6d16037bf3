//! A call's arguments and result, which may be shown in two parts.

use sysbeam_abi::{Expr, Field, Storage, Type};
use sysbeam_decode::{Detail, Invocation, Outcome, Session, Timing, Walker};
use sysbeam_text::escape;

use super::Role;
use super::StraceOptions;
use super::output::Output;
use super::prefix::put_seconds;
use super::tracees::{Progress, Tracees};
use crate::buffer::Put;
use crate::text::{CallText, TextStyle, TextValues, put_errno};

/// Writes the parts of one call.
pub struct CallLine<'a> {
    pub call: &'a Invocation,
    pub session: &'a Session,
    pub options: &'a StraceOptions,
    pub style: &'a TextStyle,
    pub tracees: &'a Tracees,
    /// None shows only registers.
    pub detail: Option<Detail>,
}

/// Whether it takes the result to know if the argument shows at all.
fn depends_on_result(field: &Field) -> bool {
    field.condition.as_ref().is_some_and(Expr::needs_result)
        || matches!(field.ty, Type::Switch(switch) if switch.on.needs_result())
}

impl CallLine<'_> {
    fn text(&self) -> CallText<'_> {
        let detail = self.detail.unwrap_or(Detail::with_limit(0));
        CallText { call: self.call, session: self.session, detail, style: self.style }
    }

    fn walk<T>(&self, out: &mut Vec<u8>, part: impl FnOnce(&mut Walker) -> T) -> T {
        let notes = |out: &mut Vec<u8>, id| {
            self.tracees.put_pid_notes(out, id, self.call.task.tid, self.options)
        };
        let mut values = TextValues::new(out, self.style);
        if self.options.names_pids || self.options.translates_pids {
            values.after_pid = Some(&notes);
        }
        part(&mut Walker::new(self.call, self.session, self.text().detail, &mut values))
    }

    pub fn name(&self, output: &mut Output) {
        output.write(Role::Syscall, |out| self.text().name(out));
    }

    fn registers(&self, out: &mut Vec<u8>) {
        let used = self.call.call.arguments.fields.iter().map(|field| match field.storage {
            Storage::Register(index) => index + 1,
            Storage::RegisterPair(index) => index + 2,
            _ => 0,
        });
        for (index, &register) in self.call.registers[..used.max().unwrap_or(0)].iter().enumerate()
        {
            out.put(if index == 0 { "" } else { ", " });
            if self.options.shows_argument_names {
                out.put("arg");
                out.put_int(index + 1);
                out.push(b'=');
            }
            out.put_hex(register);
        }
    }

    fn fields(&self, walker: &mut Walker, progress: &mut Progress, has_returned: bool) {
        let arguments = &self.call.call.arguments;
        if std::mem::take(&mut progress.awaits_change) {
            let changed = arguments.shown_fields().nth(progress.next - 1);
            changed.into_iter().for_each(|field| walker.argument_change(field));
        }
        for field in arguments.shown_fields().skip(progress.next) {
            if !has_returned && depends_on_result(field) {
                return;
            }
            if walker.has(field) {
                let timing = if has_returned { Timing::Entry } else { walker.timing(field) };
                if timing == Timing::Exit {
                    return;
                }
                if std::mem::replace(&mut progress.has_shown_any, true) {
                    walker.visitor().syntax(", ");
                }
                if field.labelled || self.options.shows_argument_names {
                    let label = walker.label(field);
                    walker.visitor().label(label);
                }
                walker.argument(field);
                progress.awaits_change = timing == Timing::Both;
            }
            progress.next += 1;
            if progress.awaits_change {
                return;
            }
        }
        progress.is_complete = true;
    }

    /// Goes on with the arguments: to the last if the call has returned, else as far as they are known.
    pub fn arguments(&self, output: &mut Output, progress: &mut Progress) {
        if progress.is_complete {
            return;
        }
        output.write(Role::Value, |out| {
            if self.detail.is_none() {
                self.registers(out);
            } else if self.call.call.name == "restart_syscall" {
                out.put("<... resuming interrupted ");
                out.put(self.call.interrupted_call.map_or("system call", |call| call.name));
                out.put(" ...>");
            } else {
                let has_returned = self.call.raw_result().is_some();
                return self.walk(out, |walker| self.fields(walker, progress, has_returned));
            }
            progress.is_complete = true;
        });
    }

    fn value(&self, out: &mut Vec<u8>, value: u64) {
        if self.detail.is_none() {
            return out.put_hex(value);
        }
        self.walk(out, |walker| walker.result());
        self.text().notes(out);
        let namespaces = &self.call.at_exit.namespaces;
        for (index, (kind, inode)) in namespaces.iter().enumerate() {
            out.put(if index == 0 { " (" } else { ", " });
            escape(out, kind, self.style.escapes, &[]);
            out.put(":[");
            out.put_unsigned(*inode);
            out.put(if index + 1 == namespaces.len() { "])" } else { "]" });
        }
    }

    /// From the closing bracket to the end of the line.
    pub fn result(&self, output: &mut Output) {
        output.text(Role::Punctuation, ") ");
        output.align(self.options.column);
        output.text(Role::Punctuation, "= ");
        match self.call.outcome {
            Outcome::Returned(value) => output.write(Role::Result, |out| self.value(out, value)),
            Outcome::Failed(errno) | Outcome::Interrupted(errno) => {
                let has_failed = matches!(self.call.outcome, Outcome::Failed(_));
                output.text(Role::Result, if has_failed { "-1 " } else { "? " });
                output.write(Role::Error, |out| put_errno(out, errno));
            }
            _ => output.text(Role::Result, "?"),
        }
        output.write(Role::Value, |out| crate::text::put_tampering(out, self.call.tampered));
        if let Some(digits) = self.options.call_time.filter(|_| self.call.raw_result().is_some()) {
            output.write(Role::Value, |out| {
                out.put(" <");
                put_seconds(out, self.call.ended.saturating_sub(self.call.entered), 0, digits);
                out.put(">");
            });
        }
        output.end_line();
    }
}
