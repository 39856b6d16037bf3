//! Formatters for socket addresses and options.

use std::fmt::Write;
use std::net::{Ipv4Addr, Ipv6Addr};

use sysbeam_abi::{Format, Int, Length, Type};
use sysbeam_stream::until_nul;

use super::Formatter;
use crate::walk::{Value, Walker, Whereabouts};
use crate::{Bracket, ConstantStyle, Dialect, Quoted};

pub(super) const ALL: &[(&str, Formatter)] = &[
    ("network_short", network_short),
    ("network_long", network_long),
    ("network_wide", |walker, value| network_number(walker, value, "htobe64(")),
    ("inet_address", inet_address),
    ("inet6_address_field", inet6_address_field),
    ("inet6_address", inet6_address),
    ("interface_list_length", interface_list_length),
    ("unix_path", unix_path),
    ("hardware_address", hardware_address),
    ("terminated_text", terminated_text),
    ("terminated_data", terminated_data),
    ("counted_array", counted_array),
    ("port_range", port_range),
    ("icmp_filter", icmp_filter),
];

/// Shows a value inside the C that would make it, which only strace's style has.
pub(super) fn as_c(walker: &mut Walker, before: &str, after: &str, show: impl FnOnce(&mut Walker)) {
    let is_c = walker.out.dialect() == Dialect::Strace;
    walker.out.syntax(if is_c { before } else { "" });
    show(walker);
    walker.out.syntax(if is_c { after } else { "" });
}

/// Shows bytes by their notation, as they are, or both, as the style of constants has it.
fn notated(walker: &mut Walker, bytes: &[u8], notation: impl FnOnce(&mut Walker)) {
    let style = walker.out.constant_style();
    if style == ConstantStyle::Names {
        return notation(walker);
    }
    walker.out.bytes(Quoted { binary: true, ..Quoted::whole(bytes) });
    if style == ConstantStyle::Both {
        walker.out.syntax(" /* ");
        walker.by_name(notation);
        walker.out.syntax(" */");
    }
}

fn network_number(walker: &mut Walker, value: Value, function: &str) {
    let notation = |walker: &mut Walker| as_c(walker, function, ")", |walker| walker.show(value));
    match value.place {
        Whereabouts::Memory(_) => notated(walker, walker.memory(value, value.ty.size()), notation),
        Whereabouts::Immediate(_) => notation(walker),
    }
}

fn bytes_of<'a>(walker: &mut Walker<'a>, value: Value) -> &'a [u8] {
    walker.bytes(value).map_or(&[], |(_, bytes)| bytes)
}

/// `htons(80)`. In memory the type gives the byte order; a register's is swapped here.
fn network_short(walker: &mut Walker, mut value: Value) {
    if let Whereabouts::Immediate(raw) = value.place {
        value.place = Whereabouts::Immediate(u16::from_be(raw as u16).into());
    }
    network_number(walker, value, "htons(");
}

/// `htonl(0)`
fn network_long(walker: &mut Walker, value: Value) {
    network_number(walker, value, "htonl(");
}

/// `inet_addr("127.0.0.1")`
fn inet_address(walker: &mut Walker, value: Value) {
    let bytes = bytes_of(walker, value);
    let Some(octets) = bytes.first_chunk() else { return walker.show(value) };
    let address = Ipv4Addr::from(*octets);
    notated(walker, bytes, |walker| {
        as_c(walker, "inet_addr(\"", "\")", |walker| walker.out.word(format_args!("{address}")))
    });
}

/// Shows an IPv6 address as `inet_ntop` writes it, which ends `::1.2.3.4` in dots too.
fn show_inet6(walker: &mut Walker, value: Value) {
    let Ok(octets) = <[u8; 16]>::try_from(bytes_of(walker, value)) else {
        return walker.show(value);
    };
    let address = Ipv6Addr::from(octets);
    match u32::try_from(address.to_bits()) {
        Ok(low) if low > 0xffff => walker.out.word(format_args!("::{}", Ipv4Addr::from(low))),
        _ => walker.out.word(format_args!("{address}")),
    }
}

/// `inet_pton(AF_INET6, "::1")`
fn inet6_address(walker: &mut Walker, value: Value) {
    let bytes = bytes_of(walker, value);
    notated(walker, bytes, |walker| {
        as_c(walker, "inet_pton(AF_INET6, \"", "\")", |walker| show_inet6(walker, value))
    });
}

/// A length in bytes, and how many interfaces that is: `80 /* 2 * sizeof(struct ifreq) */`.
fn interface_list_length(walker: &mut Walker, value: Value) {
    walker.show(value);
    let entry = walker.call.abi.table().type_named("interface_entry").map_or(1, Type::size) as i64;
    let length = walker.int(value).unwrap_or(0) as i64;
    if length > 0 && length % entry == 0 {
        walker.out.comment(format_args!("{} * sizeof(struct ifreq)", length / entry));
    }
}

/// A structure's only field, merged into the parent: `inet_pton(AF_INET6, "::1", &sin6_addr)`.
fn inet6_address_field(walker: &mut Walker, value: Value) {
    let Type::Struct(layout) = value.ty else { return };
    let Some(field) = layout.fields.first() else { return };
    let address = value.cast(field.ty);
    if walker.out.dialect() != Dialect::Strace
        || walker.out.constant_style() != ConstantStyle::Names
    {
        walker.out.field(field.name);
        return inet6_address(walker, address);
    }
    walker.out.item();
    walker.out.syntax("inet_pton(AF_INET6, \"");
    show_inet6(walker, address);
    for text in ["\", &", field.label, ")"] {
        walker.out.syntax(text);
    }
}

/// A path, or `@"name"` for an abstract name. JSON keeps the NUL that such a name begins with.
fn unix_path(walker: &mut Walker, value: Value) {
    let bytes = match bytes_of(walker, value) {
        whole @ [0, ..] if walker.out.dialect() == Dialect::Structured => whole,
        [0, name @ ..] => {
            walker.out.syntax("@");
            name
        }
        path => until_nul(path),
    };
    walker.out.bytes(Quoted::whole(bytes));
}

/// `02:00:c0:00:02:01`
fn hardware_address(walker: &mut Walker, value: Value) {
    match walker.bytes(value) {
        Some((length, bytes)) if bytes.len() as u64 == length => {
            show_hardware_address(walker, bytes, bytes.len())
        }
        _ => walker.out.unreadable(value.address()),
    }
}

/// The notation has only the first `length` bytes.
pub(super) fn show_hardware_address(walker: &mut Walker, bytes: &[u8], length: usize) {
    let mut text = String::new();
    for byte in bytes.iter().take(length) {
        let _ = write!(text, "{}{byte:02x}", if text.is_empty() { "" } else { ":" });
    }
    notated(walker, bytes, |walker| walker.out.word(format_args!("{text}")));
}

/// Text whose last byte is reserved for the NUL, and which is cut if it has none.
fn terminated_text(walker: &mut Walker, value: Value) {
    let all = bytes_of(walker, value);
    let is_extended = value.given() < value.room().min(value.ty.size());
    let bytes = until_nul(&all[..all.len().saturating_sub((!is_extended).into())]);
    let cut = all.get(bytes.len()).is_some_and(|&byte| byte != 0);
    walker.out.bytes(Quoted { cut, ..Quoted::whole(bytes) });
}

/// Data that should end with a NUL, which is left out. strace marks it as cut without one.
fn terminated_data(walker: &mut Walker, value: Value) {
    let Some((length, shown)) = walker.bytes(value) else { return walker.show(value) };
    let last = value.at(length.saturating_sub(1), value.ty);
    let is_terminated = walker.read_int(last, Int::unsigned(1)) == Some(0);
    let bytes = &shown[..shown.len().min(length.saturating_sub(is_terminated.into()) as usize)];
    let cut = (bytes.len() as u64) + u64::from(is_terminated) < length
        || !is_terminated && walker.out.dialect() == Dialect::Strace;
    walker.out.bytes(Quoted { cut, ..Quoted::whole(bytes) });
}

/// An array that is marked as cut where its window ends before its count does.
fn counted_array(walker: &mut Walker, value: Value) {
    let Type::Array { element, length: Length::Count(count), .. } = value.ty else {
        return walker.show(value);
    };
    let count = walker.evaluate(count, value).unwrap_or(0);
    let present = walker.memory(value, count * element.size()).len() as u64 / element.size().max(1);
    walker.out.open(Bracket::Array);
    for index in 0..present {
        walker.out.item();
        walker.show(value.at(index * element.size(), element));
    }
    if present < count {
        walker.out.ellipsis();
    }
    walker.out.close(Bracket::Array);
}

/// Two ports in one number: `0x4030201 /* 513..1027 */`. A bound of zero is not set.
fn port_range(walker: &mut Walker, value: Value) {
    walker.show(value);
    let range = walker.int(value).unwrap_or(0);
    let [low, high] = [range & 0xffff, range >> 16]
        .map(|port| if port == 0 { String::new() } else { port.to_string() });
    let is_reversed = range >> 16 != 0 && range >> 16 < range & 0xffff;
    if range != 0 && !is_reversed {
        walker.meaning(format_args!("{low}..{high}"));
    }
}

/// The ICMP types whose bits are set, or `~[…]` with the others if those are fewer.
fn icmp_filter(walker: &mut Walker, value: Value) {
    let Some(types) = walker.call.abi.table().set("icmp_type") else { return walker.show(value) };
    let bytes = bytes_of(walker, value);
    let mut bits = bytes.iter().rev().fold(0_u32, |bits, &byte| bits << 8 | u32::from(byte));
    // strace counts the bits that were not given as set.
    let set = bits.count_ones() + u32::BITS - 8 * bytes.len() as u32;
    if walker.out.dialect() != Dialect::Structured && set > u32::BITS / 2 {
        walker.out.syntax("~");
        bits = !bits & (u64::MAX >> (64 - 8 * bytes.len())) as u32;
    }
    walker.out.open(Bracket::Set);
    for kind in (0..u32::BITS).filter(|kind| bits >> kind & 1 != 0) {
        walker.out.item();
        walker.show_int(kind.into(), Int::unsigned(4), &Format::Enum(types), value.moment);
    }
    walker.out.close(Bracket::Set);
}
