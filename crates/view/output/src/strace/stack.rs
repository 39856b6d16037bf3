//! The frames of `-k`.

use std::io::Write;

use sysbeam_decode::{Stack, StackCut};
use sysbeam_text::escape_controls;

use super::Role;
use super::output::Output;

/// ` > /usr/lib/libc.so.6(write+0x10) [0xf7a70]` for each frame.
pub fn show(output: &mut Output, stack: Stack, limit: usize) {
    if limit == 0 {
        return;
    }
    for frame in stack.frames().take(limit) {
        output.write(Role::Plain, |out| {
            out.extend(b" > ");
            escape_controls(frame.module, out);
            out.push(b'(');
            escape_controls(frame.symbol, out);
            if !frame.symbol.is_empty() {
                let _ = write!(out, "+{:#x}", frame.symbol_offset);
            }
            let _ = write!(out, ") [{:#x}]", frame.module_offset);
        });
        output.end_line();
    }
    if let Some(cut) = stack.frames().nth(limit).map(|_| StackCut::AtLimit).or(stack.cut()) {
        let why = match cut {
            StackCut::AtLimit => " > too many stack frames",
            StackCut::AtEndOfCopy => " > stack too large to copy",
            StackCut::AtLostMapping => " > mappings lost",
        };
        output.text(Role::Plain, why);
        output.end_line();
    }
}
