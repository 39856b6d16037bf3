//! The members of a call's line.

use sysbeam_abi::{AT_FDCWD, Format, Type, names};
use sysbeam_decode::{Bracket, Detail, Invocation, Outcome, Session, Walker};

use super::events::add_stack;
use super::values::TreeValues;
use super::why::add_why;
use super::{Nest, Piece, Tree};

/// Writes calls, and keeps its buffers from one to the next.
pub struct CallMembers {
    pub detail: Detail,
    label: Vec<u8>,
    /// Those in the current call's arguments and notes. A filter may have had more of them named.
    shown_descriptors: Vec<i32>,
}

impl CallMembers {
    pub fn new(detail: Detail) -> CallMembers {
        CallMembers { detail, label: Vec::new(), shown_descriptors: Vec::new() }
    }

    pub fn add(&mut self, out: &mut impl Tree, call: &Invocation, session: &Session) {
        out.add(Piece::Member("duration_ns"));
        match call.duration() {
            Some(duration) => out.add(Piece::Unsigned(duration)),
            None => out.add(Piece::Null),
        }
        out.task(&call.task);
        super::add_service(out, &call.task, session);
        out.member("abi", Piece::Plain(call.abi.name().as_bytes()));
        out.member("nr", Piece::Signed(call.kernel_number().into()));
        match call.call.name {
            "" => out.member("name", Piece::Word(format_args!("syscall_{}", call.number))),
            name => out.member("name", Piece::Plain(name.as_bytes())),
        }
        let has_relative_path = self.arguments(out, call, session);
        self.outcome(out, call, session);
        self.notes(out, call, session);
        if call.tampered != Default::default() {
            out.add(Piece::Member("injected"));
            out.object(|out| {
                out.field("ret", Piece::Bool(call.tampered.result));
                out.field("args", Piece::Bool(call.tampered.arguments));
                out.field("delay", Piece::Bool(call.tampered.delayed));
            });
        }
        out.add(Piece::Member("fds"));
        out.object(|out| self.descriptors(out, call, has_relative_path));
        if let Some(time) = call.waited_before().filter(|_| call.outcome == Outcome::Pending) {
            out.member("asleep_ns", Piece::Unsigned(time));
        }
        if let Some(path) = call.absolute_path() {
            out.add(Piece::Member("abspath"));
            out.bytes(&path, false);
        }
        add_why(out, call);
        add_stack(out, call.stack());
    }

    /// Returns whether one is a relative path.
    fn arguments(&mut self, out: &mut impl Tree, call: &Invocation, session: &Session) -> bool {
        out.add(Piece::Member("args"));
        self.shown_descriptors.clear();
        let mut values = TreeValues::new(out);
        values.descriptors = Some(&mut self.shown_descriptors);
        let mut walker = Walker::new(call, session, self.detail, &mut values);
        walker.visitor().open(Bracket::Struct);
        for field in call.call.arguments.shown_fields() {
            walker.list_argument(field, true, true);
        }
        walker.visitor().close(Bracket::Struct);
        values.saw_relative_path
    }

    fn outcome(&self, out: &mut impl Tree, call: &Invocation, session: &Session) {
        let result =
            Walker::new(call, session, self.detail, &mut TreeValues::new(out)).result_number();
        out.add(Piece::Member("ret"));
        match if let Outcome::Failed(_) = call.outcome { Some(-1) } else { result } {
            Some(result @ ..0) => out.add(Piece::Signed(result as i64)),
            Some(result) => out.add(Piece::Unsigned(result as u64)),
            None => out.add(Piece::Null),
        }
        out.add(Piece::Member("errno"));
        match call.outcome {
            Outcome::Failed(number) | Outcome::Interrupted(number) => match names::errno(number) {
                Some(errno) => out.add(Piece::Plain(errno.name.as_bytes())),
                None => out.add(Piece::Word(format_args!("{number}"))),
            },
            _ => out.add(Piece::Null),
        }
    }

    fn notes(&mut self, out: &mut impl Tree, call: &Invocation, session: &Session) {
        let mut is_open = false;
        for note in &call.call.notes {
            if !Walker::new(call, session, self.detail, &mut TreeValues::new(out)).has_note(note) {
                continue;
            }
            if !std::mem::replace(&mut is_open, true) {
                out.member("notes", Piece::Open(Nest::Object));
            }
            out.add(Piece::Field(note.name));
            let mut values = TreeValues::new(out);
            values.descriptors = Some(&mut self.shown_descriptors);
            if !Walker::new(call, session, self.detail, &mut values).note(note) {
                out.add(Piece::Bool(true));
            }
        }
        if is_open {
            out.add(Piece::Close(Nest::Object));
        }
    }

    fn descriptors(&mut self, out: &mut impl Tree, call: &Invocation, has_relative_path: bool) {
        let all = || call.at_exit.descriptors().chain(call.at_entry.descriptors());
        let is_result = |number: i32| {
            call.outcome == Outcome::Returned(number as u64)
                && call
                    .call
                    .result
                    .contains(&mut |ty| matches!(ty, Type::Int(_, Format::Descriptor)))
        };
        for (index, (number, descriptor)) in all().enumerate() {
            let is_shown = match number {
                AT_FDCWD => has_relative_path,
                _ => self.shown_descriptors.contains(&number) || is_result(number),
            };
            // A number that the call both takes and returns, as dup2 does, gets its new name.
            if is_shown && !all().take(index).any(|(earlier, _)| earlier == number) {
                out.add(Piece::Field(itoa::Buffer::new().format(number)));
                let mut label = &descriptor.name;
                if descriptor.socket.is_some() || descriptor.deleted {
                    self.label.clear();
                    descriptor.write_label(&mut self.label);
                    label = &self.label;
                }
                out.bytes(label, descriptor.name.starts_with(b".../"));
            }
        }
    }
}
