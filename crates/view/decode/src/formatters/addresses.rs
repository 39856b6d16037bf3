//! Formatters for the addresses of the rarer socket families.

use super::Formatter;
use super::sockets::as_c;
use crate::walk::{Value, Walker};
use crate::{Bracket, ConstantStyle, Quoted};

pub(super) const ALL: &[(&str, Formatter)] = &[
    ("call_sign", call_sign),
    ("bluetooth_short", |walker, value| as_c(walker, "htobs(", ")", |it| it.show(value))),
    ("host_long", |walker, value| as_c(walker, "htonl(", ")", |it| it.show(value))),
];

/// An AX.25 address, whose characters are shifted by a bit: `DL1ABC-7`, or its bytes if it is not valid.
fn call_sign(walker: &mut Walker, value: Value) {
    let Some((_, bytes @ [letters @ .., station])) = walker.bytes(value) else {
        return walker.show(value);
    };
    let text: String = letters.iter().map(|byte| char::from(byte >> 1)).collect();
    let (text, number) = (text.trim_end_matches(' '), station >> 1 & 0xf);
    let is_any = text.is_empty() && number == 0;
    let sign = if is_any { "*".to_owned() } else { format!("{text}-{number}") };
    let is_valid = letters.iter().all(|byte| byte & 1 == 0)
        && station & !0x1e == 0
        && (is_any || !text.is_empty())
        && text.bytes().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit());
    let style = walker.out.constant_style();
    if is_valid && style == ConstantStyle::Names {
        return walker.out.word(format_args!("{sign}"));
    }
    walker.out.open(Bracket::Struct);
    walker.out.field("ax25_call");
    walker.out.bytes(Quoted { binary: true, ..Quoted::whole(bytes) });
    walker.out.close(Bracket::Struct);
    // Nothing in it may end the comment.
    if text.bytes().all(|it| matches!(it, b' '..=b'~') && !b"*/".contains(&it)) {
        let sign = format_args!("{sign}");
        if is_valid { walker.meaning(sign) } else { walker.out.comment(sign) }
    }
}
