//! What the two text styles share: how values and results are written.

mod color;
pub mod frame;
mod killer;
mod label;
mod style;
mod values;
mod why;

use sysbeam_abi::names;
use sysbeam_decode::{Detail, Dialect, End, Ending, Gap, Invocation, Session, Walker};
use sysbeam_stream::layout::Killer;

pub use self::color::{Palette, Pen, Role};
pub use self::killer::put_killer;
pub use self::style::{ConstantStyle, Labels, TextStyle};
pub use self::values::TextValues;
pub(crate) use self::why::put_why;
use crate::buffer::Put;

/// Writes parts of a call as text.
pub struct CallText<'a> {
    pub call: &'a Invocation,
    pub session: &'a Session,
    pub detail: Detail,
    pub style: &'a TextStyle,
}

impl CallText<'_> {
    /// Runs `part` with a walker that writes to `out`.
    pub fn walk<T>(&self, out: &mut Vec<u8>, part: impl FnOnce(&mut Walker) -> T) -> T {
        part(&mut Walker::new(
            self.call,
            self.session,
            self.detail,
            &mut TextValues::new(out, self.style),
        ))
    }

    /// The call's name; for an unknown one, its number.
    #[inline]
    pub fn name(&self, out: &mut Vec<u8>) {
        out.put_short(self.call.call.name);
        if self.call.call.name.is_empty() {
            out.put("syscall_");
            match self.style.dialect {
                Dialect::Strace => out.put_hex(self.call.number as u64),
                _ => out.put_int(self.call.number),
            }
        }
    }

    /// The notes after a result, such as ` (Timeout)`.
    #[inline]
    pub fn notes(&self, out: &mut Vec<u8>) {
        if !self.call.call.notes.is_empty() {
            self.each_note(out);
        }
    }

    fn each_note(&self, out: &mut Vec<u8>) {
        let mut separator = " (";
        for note in &self.call.call.notes {
            if self.walk(out, |walker| walker.has_note(note)) {
                self.style.color(out, Role::Punctuation);
                out.put(std::mem::replace(&mut separator, ", "));
                self.style.color(out, Role::Value);
                out.put(note.label);
                self.walk(out, |walker| walker.note(note));
            }
        }
        self.style.color(out, Role::Punctuation);
        out.put(if separator == ", " { ")" } else { "" });
    }
}

/// What becomes of a call that a signal has interrupted with this error.
fn restart_meaning(name: &str) -> Option<&'static str> {
    Some(match name {
        "ERESTARTSYS" => "To be restarted if SA_RESTART is set",
        "ERESTARTNOINTR" => "To be restarted",
        "ERESTARTNOHAND" => "To be restarted if no handler",
        "ERESTART_RESTARTBLOCK" => "Interrupted by signal",
        _ => return None,
    })
}

/// `ENOENT (No such file or directory)`
pub fn put_errno(out: &mut Vec<u8>, number: u32) {
    let Some(errno) = names::errno(number) else {
        out.put("(errno ");
        out.put_int(number);
        return out.put(")");
    };
    out.put(errno.name);
    out.put(" (");
    match restart_meaning(errno.name).unwrap_or(errno.message) {
        "" => {
            out.put("Unknown error ");
            out.put_int(number);
        }
        message => out.put(message),
    }
    out.put(")");
}

/// A signal's name, or its number if it has none.
pub fn put_signal(out: &mut Vec<u8>, number: u32) {
    match names::signal(number.into()) {
        Some(name) => out.put(name.full),
        None => out.put_int(number),
    }
}

/// `LOST 12 events!`
pub fn put_lost(out: &mut Vec<u8>, gap: Gap) {
    out.put(if gap.is_exact { "LOST " } else { "LOST up to " });
    out.put_int(gap.count);
    out.put(" events!");
}

/// What the user must be told at the end about events that may be missing.
pub fn loss_warning(end: &End) -> Option<String> {
    let total = end.lost.saturating_add(end.skipped_runs);
    let bound = if end.lost_is_exact { "" } else { "up to " };
    let cause = match end.skipped_runs {
        0 => "; a larger buffer (-m) or a faster output avoids that",
        _ if end.lost == 0 => ": the kernel skipped the tracer's hooks",
        _ => ": the kernel skipped the tracer's hooks, and the buffer (-m) may have been full too",
    };
    (total > 0).then(|| format!("{bound}{total} events were lost{cause}"))
}

/// `+++ exited with 0 +++`
pub fn put_ending(out: &mut Vec<u8>, ending: Ending, killer: Option<&Killer>) {
    match ending {
        Ending::Exited(code) => {
            out.put("+++ exited with ");
            out.put_int(code);
        }
        Ending::Killed { signal, core_dumped } => {
            out.put("+++ killed by ");
            put_signal(out, signal);
            out.put(if core_dumped { " (core dumped)" } else { "" });
            killer.into_iter().for_each(|killer| killer::put_killer(out, signal, killer));
        }
    }
    out.put(" +++");
}

/// ` (INJECTED)` and its kin, after the result of a call that was tampered with.
pub fn put_tampering(out: &mut Vec<u8>, tampered: sysbeam_decode::Tampered) {
    out.put(match (tampered.arguments, tampered.result) {
        (true, true) => " (INJECTED: args, retval)",
        (true, false) => " (INJECTED: args)",
        (false, true) => " (INJECTED)",
        (false, false) => "",
    });
    out.put(if tampered.delayed { " (DELAYED)" } else { "" });
}
