//! Formatters for the calls on mounts and quotas.

use sysbeam_abi::Type;

use super::Formatter;
use crate::walk::{Value, Walker, Whereabouts};
use crate::{Bracket, Dialect, Quoted, Radix};

pub(super) const ALL: &[(&str, Formatter)] =
    &[("mount_text", mount_text), ("mount_texts", mount_texts), ("quota_command", quota_command)];

/// What was captured of the text after a `statmount`, from the offset in the field `offset` on.
fn text_from<'a>(walker: &Walker<'a>, offset: Value) -> &'a [u8] {
    let (Some((layout, start)), Some(skipped)) = (offset.parent, walker.int(offset)) else {
        return &[];
    };
    let whole = Value { place: Whereabouts::Memory(start), ..offset };
    walker.memory(whole.at(layout.size + skipped, &Type::None), u64::MAX)
}

/// Shows the first string of `text`, and returns what follows it.
fn show_first<'a>(walker: &mut Walker, text: &'a [u8]) -> &'a [u8] {
    let bytes = sysbeam_stream::until_nul(text);
    walker.out.bytes(Quoted { bytes, cut: bytes.len() == text.len(), ..Quoted::default() });
    text.get(bytes.len() + 1..).unwrap_or_default()
}

/// One string of a `statmount`, or failing that its offset.
fn mount_text(walker: &mut Walker, offset: Value) {
    match text_from(walker, offset) {
        [] => walker.out.unsigned(walker.int(offset).unwrap_or(0), Radix::Hex),
        text => _ = show_first(walker, text),
    }
}

/// Strings of a `statmount`, as many as the field before their offset says.
fn mount_texts(walker: &mut Walker, offset: Value) {
    let count = walker.int(offset.at(offset.ty.size().wrapping_neg(), offset.ty)).unwrap_or(0);
    let mut text = text_from(walker, offset);
    if text.is_empty() {
        return mount_text(walker, offset);
    }
    walker.out.open(Bracket::Array);
    for index in 0..count {
        if text.is_empty() || index >= walker.element_limit() {
            walker.out.ellipsis();
            break;
        }
        walker.out.item();
        text = show_first(walker, text);
    }
    walker.out.close(Bracket::Array);
}

/// An operation and a kind of quota in one number: `QCMD(Q_SYNC, USRQUOTA)`.
fn quota_command(walker: &mut Walker, value: Value) {
    let command = walker.int(value).unwrap_or(0);
    let is_structured = walker.out.dialect() == Dialect::Structured;
    if !walker.out.begin_names(command, Radix::Decimal) {
        return;
    }
    if is_structured {
        walker.out.open(Bracket::Struct);
    }
    for (before, key, ty, part) in [
        ("QCMD(", "command", "quota_operation", command >> 8),
        (", ", "type", "quota_kind", command & 0xff),
    ] {
        if is_structured {
            walker.out.field(key)
        } else {
            walker.out.syntax(before)
        }
        let ty = walker.call.abi.table().type_named(ty).unwrap_or(value.ty);
        walker.show(Value { ty, place: Whereabouts::Immediate(part), ..value });
    }
    if is_structured {
        walker.out.close(Bracket::Struct)
    } else {
        walker.out.syntax(")")
    }
    walker.out.end_names();
}
