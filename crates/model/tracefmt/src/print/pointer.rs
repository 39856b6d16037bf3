//! The kernel's `%p` forms (Documentation/core-api/printk-formats.rst).

use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr};

use sysbeam_text::escape_controls;

use crate::{Layout, Names};

const AF_INET: u64 = 2;
const AF_INET6: u64 = 10;

/// Appends an address that the event holds only as a number.
pub(super) fn address(form: &str, address: u64, names: &dyn Names, out: &mut Vec<u8>) {
    let is_symbol = form.starts_with(['s', 'S', 'f', 'F', 'B']);
    match is_symbol.then(|| names.symbol(address)).flatten() {
        Some((name, offset)) => {
            escape_controls(name.as_bytes(), out);
            if !form.starts_with(['s', 'f']) {
                _ = write!(out, "+{offset:#x}");
            }
        }
        None if address == 0 && !is_symbol => out.extend_from_slice(b"(nil)"),
        None => _ = write!(out, "{address:#x}"),
    }
}

/// Appends an object that the event holds. Some forms take their length from `width`.
pub(super) fn object(
    form: &str,
    bytes: &[u8],
    width: usize,
    layout: Layout,
    out: &mut Vec<u8>,
) -> Option<()> {
    match form.as_bytes() {
        [b'I' | b'i', b'4', flags @ ..] => {
            let mut octets: [u8; 4] = *bytes.first_chunk()?;
            if flags == b"l" || (flags == b"h" && !layout.big_endian) {
                octets.reverse();
            }
            let [a, b, c, d] = octets;
            let width = if form.starts_with('i') { 3 } else { 0 };
            _ = write!(out, "{a:0width$}.{b:0width$}.{c:0width$}.{d:0width$}");
        }
        b"i6" => hex(bytes.get(..16)?, "", out),
        [b'I', b'6', flags @ ..] => ipv6(*bytes.first_chunk()?, flags == b"c", out),
        [b'I', b'S', flags @ ..] => socket_address(bytes, flags, layout, out)?,
        [letter @ (b'M' | b'm'), flags @ ..] => {
            let mut mac: [u8; 6] = *bytes.first_chunk()?;
            if flags == b"R" {
                mac.reverse();
            }
            let separator = if flags == b"F" { "-" } else { ":" };
            hex(&mac, if *letter == b'm' { "" } else { separator }, out);
        }
        [b'U', flags @ ..] => uuid(*bytes.first_chunk()?, flags, out),
        b"h" | b"hC" | b"hD" | b"hN" => {
            let separator = match form {
                "hC" => ":",
                "hD" => "-",
                "hN" => "",
                _ => " ",
            };
            hex(bytes.get(..width.min(64))?, separator, out);
        }
        b"bl" => bit_list(bytes, width, layout, out),
        b"b" => bitmask(bytes, layout, out),
        _ => return None,
    }
    Some(())
}

pub(super) fn hex(bytes: &[u8], separator: &str, out: &mut Vec<u8>) {
    for (index, byte) in bytes.iter().enumerate() {
        _ = write!(out, "{}{byte:02x}", if index > 0 { separator } else { "" });
    }
}

fn ipv6(octets: [u8; 16], compressed: bool, out: &mut Vec<u8>) {
    if compressed {
        _ = write!(out, "{}", Ipv6Addr::from(octets));
        return;
    }
    for (index, group) in Ipv6Addr::from(octets).segments().iter().enumerate() {
        _ = write!(out, "{}{group:04x}", if index > 0 { ":" } else { "" });
    }
}

fn socket_address(bytes: &[u8], flags: &[u8], layout: Layout, out: &mut Vec<u8>) -> Option<()> {
    let with_port = flags.contains(&b'p');
    match layout.unsigned(bytes.get(..2)?) {
        AF_INET => _ = write!(out, "{}", Ipv4Addr::from(*bytes.get(4..)?.first_chunk::<4>()?)),
        AF_INET6 => {
            out.extend(with_port.then_some(b'['));
            ipv6(*bytes.get(8..)?.first_chunk()?, flags.contains(&b'c'), out);
            out.extend(with_port.then_some(b']'));
        }
        family => return write!(out, "(family {family})").ok(),
    }
    if with_port {
        _ = write!(out, ":{}", u16::from_be_bytes([bytes[2], bytes[3]]));
    }
    Some(())
}

fn uuid(mut bytes: [u8; 16], flags: &[u8], out: &mut Vec<u8>) {
    if matches!(flags, b"l" | b"L") {
        [0..4, 4..6, 6..8].into_iter().for_each(|part| bytes[part].reverse());
    }
    let start = out.len();
    for part in [0..4, 4..6, 6..8, 8..10, 10..16] {
        out.extend((part.start > 0).then_some(b'-'));
        hex(&bytes[part], "", out);
    }
    if matches!(flags, b"B" | b"L") {
        out[start..].make_ascii_uppercase();
    }
}

/// Byte `index` of a bitmap of longs, counted from the least significant.
fn bitmap_byte(bytes: &[u8], index: usize, layout: Layout) -> u8 {
    let flip = if layout.big_endian { usize::from(layout.long_size).saturating_sub(1) } else { 0 };
    bytes.get(index ^ flip).copied().unwrap_or(0)
}

/// Appends `00000000,0000000f`.
pub(super) fn bitmask(bytes: &[u8], layout: Layout, out: &mut Vec<u8>) {
    for index in (0..bytes.len()).rev() {
        _ = write!(out, "{:02x}", bitmap_byte(bytes, index, layout));
        out.extend((index > 0 && index % 4 == 0).then_some(b','));
    }
}

/// Appends `0-3,8`, of the first `bits` bits.
pub(crate) fn bit_list(bytes: &[u8], bits: usize, layout: Layout, out: &mut Vec<u8>) {
    let bits = bits.min(bytes.len() * 8);
    let is_set =
        |bit: usize| bit < bits && bitmap_byte(bytes, bit / 8, layout) >> (bit % 8) & 1 == 1;
    let mut separator = "";
    for bit in (0..bits).filter(|bit| is_set(*bit)) {
        if bit == 0 || !is_set(bit - 1) {
            _ = write!(out, "{}{bit}", std::mem::replace(&mut separator, ","));
        } else if !is_set(bit + 1) {
            _ = write!(out, "-{bit}");
        }
    }
}
