//! What both styles say of a stack.

use sysbeam_decode::{Invocation, NamedAddress};
use sysbeam_text::escape_controls;

use crate::buffer::Put;

/// ` (FILE:LINE)`, as far as those are known.
pub fn put_source(out: &mut Vec<u8>, frame: &NamedAddress) {
    if frame.file.is_empty() {
        return;
    }
    out.put(" (");
    escape_controls(frame.file, out);
    if frame.line != 0 {
        out.push(b':');
        out.put_int(frame.line);
    }
    out.push(b')');
}

/// The line above the stack of a call that was under way at the attach.
pub fn waiting_line(call: &Invocation) -> Option<String> {
    let seconds = call.waited_before().filter(|_| !call.stack().is_empty())? as f64 / 1e9;
    Some(format!("asleep for about {seconds:.*} s", if seconds < 1.0 { 3 } else { 1 }))
}
