//! What follows a descriptor's number.

use std::io::Write;

use sysbeam_decode::{Descriptor, Socket};

use super::TextStyle;
use crate::buffer::Put;
use crate::escape::escape;

const FILE_TYPE: u16 = 0o170000;
const CHARACTER_DEVICE: u16 = 0o020000;
const BLOCK_DEVICE: u16 = 0o060000;

/// The arrow between endpoints is ours; a path is the program's.
fn put_socket(out: &mut Vec<u8>, socket: &Socket, style: &TextStyle) {
    let _ = write!(out, "<{}:[{}", socket.protocol, socket.endpoints);
    if let Some(path) = &socket.path {
        out.put(if path.starts_with(b"\0") { ",@\"" } else { ",\"" });
        escape(out, path.strip_prefix(b"\0").unwrap_or(path), style.escapes, &[]);
        out.push(b'"');
    }
    out.put("]>");
}

/// `</dev/null>`, or whichever other label the style asks for.
pub fn put_label(out: &mut Vec<u8>, descriptor: &Descriptor, style: &TextStyle) {
    let labels = style.labels;
    if let Some(socket) = descriptor.socket.as_ref().filter(|_| labels.socket) {
        return put_socket(out, socket, style);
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
        let _ = write!(out, "<{kind} {major}:{minor}>");
    }
    out.put(if descriptor.deleted { ">(deleted)" } else { ">" });
}
