//! A compiled `print fmt`.

use std::ops::Range;

use sysbeam_text::{Put, escape_controls};

use super::conversion::{Conversion, Kind};
use super::eval::Event;
use super::expr::{Expr, Number};
use super::lexer::{self, Token};
use super::parser::Parser;
use super::{IntType, pointer};
use crate::{Field, Layout, Names};

/// Several times the longest format of Linux 7.
const MAX_SOURCE: usize = 256 << 10;

#[derive(Clone, Debug)]
pub(crate) struct Program {
    steps: Vec<Step>,
    tail: Vec<u8>,
    layout: Layout,
}

#[derive(Clone, Debug)]
struct Step {
    before: Vec<u8>,
    conversion: Conversion,
    width: Option<Number>,
    precision: Option<Number>,
    argument: Expr,
    /// The argument's place and type, if it is an integer of the event that is printed as it is.
    bare: Option<(Range<usize>, IntType)>,
}

impl Program {
    /// An argument that only the kernel can evaluate prints as `?`, provided that the others
    /// show every field that it uses. Otherwise there is no program, and the fields are listed.
    pub fn compile(source: &str, fields: &[Field], layout: Layout) -> Option<Program> {
        let tokens = lexer::tokens(Some(source).filter(|source| source.len() <= MAX_SOURCE)?)?;
        let mut arguments = lexer::arguments(&tokens).into_iter();
        let [Token::Text(template)] = arguments.next()? else { return None };
        let parser = Parser::new(fields, layout);
        let (mut shown, mut hidden) = (Vec::new(), Vec::new());
        let (mut steps, mut text) = (Vec::new(), Vec::new());
        let mut rest = template.strip_suffix(b"\n").unwrap_or(template);
        while let Some(percent) = memchr::memchr(b'%', rest) {
            literal(&rest[..percent], &mut text);
            rest = &rest[percent + 1..];
            if let Some(after) = rest.strip_prefix(b"%") {
                text.push(b'%');
                rest = after;
                continue;
            }
            let conversion = Conversion::parse(&mut rest, layout)?;
            let mut starred = |is_argument| match is_argument {
                true => parser.parse(arguments.next()?)?.number().map(Some),
                false => Some(None),
            };
            let width = starred(conversion.width_is_argument)?;
            let precision = starred(conversion.precision_is_argument)?;
            let tokens = arguments.next()?;
            let Some(argument) = parser.parse(tokens) else {
                hidden.extend(tokens);
                text.push(b'?');
                continue;
            };
            shown.extend(tokens);
            let before = std::mem::take(&mut text);
            let bare = match &argument {
                Expr::Number(number) if conversion.is_bare() => {
                    number.place(fields).map(|place| (place, number.int))
                }
                _ => None,
            };
            steps.push(Step { before, conversion, width, precision, argument, bare });
        }
        literal(rest, &mut text);
        let is_lost = |field: &Field| {
            let name = Token::Word(field.name());
            hidden.contains(&&name) && !shown.contains(&&name)
        };
        (!fields.iter().any(is_lost)).then_some(Program { steps, tail: text, layout })
    }

    pub fn run(
        &self,
        fields: &[Field],
        bytes: &[u8],
        names: &dyn Names,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let event = Event { fields, bytes, layout: self.layout, names };
        for step in &self.steps {
            out.put_short(&step.before);
            match &step.bare {
                Some((place, int)) => {
                    let value = int.wrap(self.layout.unsigned(bytes.get(place.clone())?));
                    step.conversion.bare_integer(value, out);
                }
                None => step.run(&event, out)?,
            }
        }
        out.put_short(&self.tail);
        Some(())
    }
}

/// An event is one line, even where its format has several.
fn literal(text: &[u8], out: &mut Vec<u8>) {
    for (index, part) in text.split(|byte| matches!(byte, b'\n' | b'\t')).enumerate() {
        out.extend((index > 0).then_some(b' '));
        escape_controls(part, out);
    }
}

impl Step {
    #[inline(never)]
    fn run(&self, event: &Event<'_>, out: &mut Vec<u8>) -> Option<()> {
        let mut style = self.conversion.style;
        if let Some(width) = &self.width {
            let width = event.number(width)? as i32;
            style.left |= width < 0;
            style.width = width.unsigned_abs() as usize;
        }
        if let Some(precision) = &self.precision {
            style.precision = usize::try_from(event.number(precision)? as i32).ok();
        }
        let start = out.len();
        match (&self.conversion.kind, event.chosen(&self.argument)?) {
            (Kind::Text, text) => event.text(text, style.precision.unwrap_or(usize::MAX), out)?,
            (Kind::Pointer(form), Expr::Bytes(field)) => {
                return pointer::object(form, event.field(*field)?, style.width, event.layout, out);
            }
            (Kind::Pointer(form), Expr::Number(address)) => {
                pointer::address(form, event.number(address)?, event.names, out);
            }
            (Kind::Char, Expr::Number(code)) => escape_controls(&[event.number(code)? as u8], out),
            (_, Expr::Number(number)) => {
                self.conversion.integer(event.number(number)?, &style, out)
            }
            _ => return None,
        }
        style.pad(start, out);
        Some(())
    }
}
