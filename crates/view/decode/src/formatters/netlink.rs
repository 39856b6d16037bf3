//! Formatters for netlink's messages and attributes.

use sysbeam_abi::{BytesStyle, Expr, Int, Name, Type};

use super::Formatter;
use super::common::unknown_bytes;
use super::sockets::show_hardware_address;
use super::structures::{members, positional};
use crate::scrub::Use;
use crate::walk::{Link, Value, Walker, Whereabouts};
use crate::{Bracket, Dialect, Quoted, Radix};

pub(super) const ALL: &[(&str, Formatter)] = &[
    ("message_buffers", message_buffers),
    ("messages", messages),
    ("lone_or_list", lone_or_list),
    ("attribute_type", attribute_type),
    ("generic_family", generic_family),
    ("own_interface", own_interface),
    ("link_address", link_address),
    ("unused_options", unused_options),
    ("side_by_side", side_by_side),
    ("then_unreadable", then_unreadable),
    ("then_excess", then_excess),
    ("text_before_nul", text_before_nul),
    ("in_milliseconds", in_milliseconds),
];

static REST: Type = Type::Bytes { length: Expr::Size, style: BytesStyle::Hex };

/// A list of buffers, which the kernel takes for one.
fn message_buffers(walker: &mut Walker, list: Value) {
    walker.rest_of_message = Some(0);
    walker.show(list);
    walker.rest_of_message = None;
}

/// The chain of messages in a buffer. One that begins within a message shows as bytes.
fn messages(walker: &mut Walker, chain: Value) {
    let Some(rest) = walker.rest_of_message else { return lone_or_list(walker, chain) };
    let mut next = rest;
    while next < chain.room() {
        // Where a length is split or impossible, no later message can be found.
        let length = walker.read_int(chain.at(next, chain.ty), Int::unsigned(4));
        let length = length.filter(|length| *length >= header_size(chain));
        next = length.map_or(u64::MAX, |length| next + length.next_multiple_of(4));
    }
    walker.rest_of_message = Some(next - chain.room());
    if rest == 0 { lone_or_list(walker, chain) } else { walker.show(chain.cast(&REST)) }
}

/// What follows a record that is shorter than its header. strace leaves it out.
fn abandoned(walker: &mut Walker, chain: Value, offset: u64) -> Option<Value> {
    let rest = chain.at(offset.saturating_add(header_size(chain)), &REST);
    (rest.room() > 0 && !walker.follows_strace()).then_some(rest)
}

/// A chain, which in text has no brackets if it is of one record.
fn lone_or_list(walker: &mut Walker, chain: Value) {
    let is_text = walker.out.dialect() != Dialect::Structured;
    match walker.chain_link(chain, 0) {
        Some(Link::Missing(_)) => walker.out.unreadable(chain.address()),
        Some(Link::Rest(bytes)) => walker.show(bytes.cast(&REST)),
        Some(Link::Record(_, u64::MAX)) if abandoned(walker, chain, 0).is_some() => {
            list(walker, chain)
        }
        Some(Link::Record(first, next)) if is_text && walker.chain_link(chain, next).is_none() => {
            walker.show(first)
        }
        _ => list(walker, chain),
    }
}

fn list(walker: &mut Walker, chain: Value) {
    walker.out.open(Bracket::Array);
    let (mut offset, mut shown, limit) = (0, 0, walker.element_limit());
    while let Some(link) = walker.chain_link(chain, offset) {
        match link {
            Link::Record(record, next) => {
                if walker.show_element(record, &mut shown, limit) {
                    if next == u64::MAX
                        && let Some(rest) = abandoned(walker, chain, offset)
                    {
                        walker.out.item();
                        walker.show_if_readable(rest);
                    }
                    offset = next;
                    continue;
                }
            }
            Link::Missing(rest) if rest.room() >= header_size(chain) => {
                walker.show_missing(rest, shown >= limit)
            }
            // Bytes that are too few for a record do not count towards the limit.
            Link::Rest(rest) | Link::Missing(rest) => {
                walker.out.item();
                walker.show_if_readable(rest.cast(&REST));
            }
        }
        break;
    }
    walker.out.close(Bracket::Array);
}

fn header_size(chain: Value) -> u64 {
    if let Type::Chain { header, .. } = chain.ty { *header } else { 0 }
}

/// An attribute's type after its flags, which only text shows: `NLA_F_NESTED|IFLA_XDP`.
fn attribute_type(walker: &mut Walker, value: Value) {
    let mut number = walker.int(value).unwrap_or(0);
    for (bit, name) in [(1 << 15, "NLA_F_NESTED"), (1 << 14, "NLA_F_NET_BYTEORDER")] {
        if number & bit != 0 && walker.out.dialect() != Dialect::Structured {
            walker.out.constant(Name::whole(name), bit, Radix::Hex);
            walker.out.syntax("|");
        }
        number &= !bit;
    }
    walker.show(Value { place: Whereabouts::Immediate(number), ..value });
}

/// The name that the kernel has for a generic family's number.
fn generic_family(walker: &mut Walker, value: Value) {
    let number = walker.int(value).unwrap_or(0);
    match walker.session.family(number as u16) {
        Some(name) => walker.named(number, Radix::Hex, |it| it.out.word(format_args!("{name}"))),
        None => walker.show(value),
    }
}

/// The field `index`, without its name if the message is about another namespace: the attributes,
/// which are `attributes` bytes on, then have one of the type `elsewhere` with that one's id.
fn own_interface(walker: &mut Walker, value: Value) {
    let (index, elsewhere) = (walker.field(value, "index"), walker.field_int(value, "elsewhere"));
    let first = value.at(walker.field_int(value, "attributes"), value.ty);
    let id =
        walker.attribute(first, elsewhere).and_then(|id| walker.read_int(id, Int::unsigned(4)));
    match (id, walker.int(index)) {
        (Some(id), Some(number)) if id as i32 >= 0 => walker.out.unsigned(number, Radix::Decimal),
        _ => walker.show(index),
    }
}

/// A structure whose fields strace puts among those around it, without names or brackets.
fn side_by_side(walker: &mut Walker, value: Value) {
    if walker.out.dialect() != Dialect::Strace {
        return positional(walker, value);
    }
    for (index, (_, member)) in members(walker, value).into_iter().enumerate() {
        if index > 0 {
            walker.out.item();
        }
        walker.show_if_readable(member);
    }
}

/// The start of a structure, and the address of its rest.
fn then_unreadable(walker: &mut Walker, value: Value) {
    let Type::Struct(layout) = value.ty else { return walker.show(value) };
    walker.out.open(Bracket::Struct);
    walker.show_fields(value, layout);
    match walker.out.dialect() {
        Dialect::Strace => walker.out.item(),
        _ => walker.out.field("unknown_bytes"),
    }
    walker.out.unreadable(value.address().wrapping_add(layout.size));
    walker.out.close(Bracket::Struct);
}

/// A structure, after which strace shows the rest of its window unless that is all zeros.
fn then_excess(walker: &mut Walker, value: Value) {
    walker.show(value);
    let rest = value.at(value.ty.size(), &Type::None);
    // A recording is made by the structured style, and must keep what strace's shows.
    let excess = walker.used(walker.memory(rest, u64::MAX), Use::Payload);
    match walker.out.dialect() {
        Dialect::Strace if (excess.len() as u64) < rest.room() => {
            walker.show_unreadable_fields(rest)
        }
        Dialect::Strace => unknown_bytes(walker, value.ty.size(), rest.room(), excess),
        _ => {}
    }
}

/// Data up to its first NUL. strace marks it as cut without one, even if it is whole.
fn text_before_nul(walker: &mut Walker, value: Value) {
    let Some((length, all)) = walker.bytes(value) else { return walker.show(value) };
    let bytes = sysbeam_stream::until_nul(all);
    let goes_on = match value.at(all.len() as u64, value.ty) {
        next if (all.len() as u64) < length => walker.read_int(next, Int::unsigned(1)) != Some(0),
        _ => walker.out.dialect() == Dialect::Strace,
    };
    walker.out.bytes(Quoted { cut: bytes.len() == all.len() && goes_on, ..Quoted::whole(bytes) });
}

/// `1500 /* 1.500 s */`
fn in_milliseconds(walker: &mut Walker, value: Value) {
    walker.show(value);
    if let Some(span @ 1..) = walker.int(value) {
        walker.meaning(format_args!("{}.{:03} s", span / 1000, span % 1000));
    }
}

/// The field `address`, of which the link's type uses `length` bytes.
fn link_address(walker: &mut Walker, value: Value) {
    let (address, length) = (walker.field(value, "address"), walker.field_int(value, "length"));
    match walker.bytes(address) {
        Some((_, bytes)) => show_hardware_address(walker, bytes, length as usize),
        None => walker.out.unreadable(value.address()),
    }
}

/// What is left of the second byte of a socket's options.
fn unused_options(walker: &mut Walker, value: Value) {
    walker.show(value);
    walker.out.comment(format_args!("bits 3..8"));
}
