//! Formatters for netlink's messages and attributes.

use sysbeam_abi::{BytesStyle, Expr, Name, Type};

use super::Formatter;
use crate::walk::{Link, Value, Walker, Whereabouts};
use crate::{Dialect, Radix};

pub(super) const ALL: &[(&str, Formatter)] = &[
    ("lone_or_list", lone_or_list),
    ("attribute_type", attribute_type),
    ("generic_family", generic_family),
];

static REST: Type = Type::Bytes { length: Expr::Size, style: BytesStyle::Hex };

/// A chain, which in text has no brackets if it is of one record.
fn lone_or_list(walker: &mut Walker, chain: Value) {
    let is_text = walker.out.dialect() != Dialect::Structured;
    match walker.chain_link(chain, 0) {
        Some(Link::Missing(_)) => walker.out.unreadable(chain.address()),
        Some(Link::Rest(bytes)) => walker.show(bytes.cast(&REST)),
        Some(Link::Record(first, next)) if is_text && walker.chain_link(chain, next).is_none() => {
            walker.show(first)
        }
        _ => walker.show_chain(chain, Some(&REST)),
    }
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
