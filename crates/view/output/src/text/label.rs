//! What follows a descriptor's number.

use std::io::Write;

use sysbeam_abi::names;
use sysbeam_decode::{Descriptor, Socket, State};
use sysbeam_text::escape;

use super::TextStyle;
use crate::buffer::Put;

const FILE_TYPE: u16 = 0o170000;
const CHARACTER_DEVICE: u16 = 0o020000;
const BLOCK_DEVICE: u16 = 0o060000;

/// The arrow between endpoints is ours; a path is the program's.
fn put_socket(out: &mut Vec<u8>, socket: &Socket, style: &TextStyle) {
    ["<", &socket.protocol, ":[", &socket.endpoints].into_iter().for_each(|part| out.put(part));
    if let Some(path) = &socket.path {
        out.put(if path.starts_with(b"\0") { ",@\"" } else { ",\"" });
        escape(out, path.strip_prefix(b"\0").unwrap_or(path), style.escapes, &[]);
        out.push(b'"');
    }
    out.put("]>");
}

/// `[INT TERM]`, or `~[KILL]` if most signals are in the set.
fn put_signals(out: &mut Vec<u8>, signals: u64) {
    let is_most = signals.count_ones() >= u64::BITS * 2 / 3;
    let shown = if is_most { !signals } else { signals };
    let members =
        (1..=64).filter(|number| shown >> (number - 1) & 1 != 0).filter_map(names::signal);
    out.put(if is_most { "~[" } else { "[" });
    for (index, name) in members.enumerate() {
        out.put(if index == 0 { "" } else { " " });
        out.put(name.short);
    }
    out.put("]");
}

/// Returns whether the style asks for this state in place of the name.
fn put_state(out: &mut Vec<u8>, state: State, style: &TextStyle) -> bool {
    match state {
        State::Pidfd { pid } if style.labels.pidfd => _ = write!(out, "<pid:{pid}>"),
        State::Eventfd { count, id, is_semaphore } if style.labels.eventfd => {
            out.put("<{eventfd-count=");
            out.put_hex(count);
            let _ =
                write!(out, ", eventfd-id={id}, eventfd-semaphore={}}}>", u8::from(is_semaphore));
        }
        State::Signalfd { signals } if style.labels.signalfd => {
            out.put("<signalfd:");
            put_signals(out, signals);
            out.put(">");
        }
        _ => return false,
    }
    true
}

/// `</dev/null>`, or whichever other label the style asks for.
pub fn put_label(out: &mut Vec<u8>, descriptor: &Descriptor, style: &TextStyle) {
    let labels = style.labels;
    if let Some(socket) = descriptor.socket.as_ref().filter(|_| labels.socket) {
        return put_socket(out, socket, style);
    }
    if descriptor.state.is_some_and(|state| put_state(out, state, style)) {
        return;
    }
    let device_kind = match descriptor.mode & FILE_TYPE {
        CHARACTER_DEVICE if labels.device => Some("char"),
        BLOCK_DEVICE if labels.device => Some("block"),
        _ => None,
    };
    if !labels.path && device_kind.is_none() {
        return;
    }
    out.push(b'<');
    escape(out, &descriptor.name, style.escapes, b"<>");
    if let (Some(kind), (major, minor)) = (device_kind, descriptor.device) {
        let _ = write!(out, "<{kind} {major}:{minor}");
        if let Some(State::TerminalMaster { number }) = descriptor.state {
            let _ = write!(out, " @/dev/pts/{number}");
        }
        out.push(b'>');
    }
    if descriptor.deleted { out.put(">(deleted)") } else { out.push(b'>') }
}
