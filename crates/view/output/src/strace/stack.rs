//! The frames of `-k`.

use std::io::Write;

use sysbeam_decode::{Stack, StackCut};
use sysbeam_text::escape_controls;

use super::output::Output;
use super::{Role, StraceOptions};
use crate::text::frame::put_source;

/// ` > /usr/lib/libc.so.6(write+0x10) [0xf7a70]` for each frame.
pub fn show(output: &mut Output, stack: Stack, options: &StraceOptions) {
    let limit = options.frame_limit;
    if limit == 0 {
        return;
    }
    let mut frames = stack.frames().filter(|frame| options.shows_sources || !frame.is_inlined);
    for frame in frames.by_ref().take(limit) {
        output.write(Role::Plain, |out| {
            out.extend(b" > ");
            escape_controls(if frame.is_python { b"python" } else { frame.module }, out);
            out.push(b'(');
            escape_controls(frame.symbol, out);
            if !frame.symbol.is_empty() && !frame.is_inlined && !frame.is_python {
                let _ = write!(out, "+{:#x}", frame.symbol_offset);
            }
            let _ = match () {
                () if frame.is_python => write!(out, ")"),
                () if frame.is_inlined => write!(out, ") [inlined]"),
                () => write!(out, ") [{:#x}]", frame.module_offset),
            };
            if options.shows_sources || frame.is_python {
                put_source(out, &frame);
            }
        });
        output.end_line();
    }
    if let Some(cut) = frames.next().map(|_| StackCut::AtLimit).or(stack.cut()) {
        let why = match cut {
            StackCut::AtLimit => " > too many stack frames",
            StackCut::AtEndOfCopy => " > stack too large to copy",
            StackCut::AtUnknownCaller => " > caller not found",
            StackCut::AtLostMapping => " > mappings lost",
        };
        output.text(Role::Plain, why);
        output.end_line();
    }
}
