//! Compiles a filter on a tracepoint's fields into tests for the BPF program.

use std::mem::offset_of;

use sysbeam_abi::{AT_FDCWD, Abi};
use sysbeam_expression::{Comparison, Expression, Logic, Mistake, Operator, Word};
use sysbeam_stream::layout::{COMM_SIZE, EventRecord, Header, Payload};
use sysbeam_tracefmt::{Field, Format};
use zerocopy::FromZeros;

use super::Event;
use super::layout::*;

/// Where a tracepoint's bytes begin in its record.
const RAW_START: usize = size_of::<EventRecord>() + size_of::<Payload>();
/// The program reads a whole piece wherever one begins.
const LONGEST_PIECE: usize = 34;

impl Event {
    /// Lets only those occurrences through for which the expression holds. The kernel decides.
    pub fn set_filter(&mut self, expression: &Expression) -> Result<(), Mistake> {
        let compiler = Compiler { event: self, expression };
        let logic = expression.logic.try_map(&mut |comparison| compiler.test(comparison))?;
        let mut tests = Vec::new();
        logic.branch(TEST_ACCEPT, TEST_REJECT, &mut |test: &FieldTest, if_true, if_false| {
            tests.push(FieldTest { if_true, if_false, ..*test });
            TEST_FIRST + tests.len() as u32 - 1
        });
        self.tests = tests;
        Ok(())
    }
}

struct Compiler<'a> {
    event: &'a Event,
    expression: &'a Expression,
}

fn subject(offset: usize, size: usize, is_text: bool) -> FieldTest {
    let operation = if is_text { TEST_MATCH } else { TEST_EQUAL };
    let (offset, size) = (offset as u16, size as u16);
    FieldTest { offset, size, operation, subject: SUBJECT_INLINE, ..FieldTest::new_zeroed() }
}

fn field_subject(field: &Field) -> FieldTest {
    let place = match field.is_dynamic() {
        true if field.type_name().starts_with("__rel_loc") => SUBJECT_RELATIVE,
        true => SUBJECT_ABSOLUTE,
        false => SUBJECT_INLINE,
    };
    let test = subject(RAW_START + field.offset(), field.size(), field.is_text());
    FieldTest { subject: place, is_signed: field.is_signed().into(), ..test }
}

/// The kernel does not show these to BPF.
fn is_hidden(field: &Field) -> bool {
    matches!(field.name(), "common_flags" | "common_preempt_count")
}

impl Compiler<'_> {
    /// A test of the field, as yet without its value.
    fn subject(&self, name: &Word) -> Result<FieldTest, Mistake> {
        let mistake = |message: String| self.expression.mistake(message, &name.place);
        let (event, format) = (&self.event.name, self.event.format());
        match (format.and_then(|format| format.field(&name.text)), name.text.as_str()) {
            (Some(field), name) if is_hidden(field) => Err(mistake(format!(
                "the kernel does not show `{name}` to BPF; test another field"
            ))),
            (Some(field), _) if field.is_scalar() || field.is_text() => Ok(field_subject(field)),
            (Some(_), name) => Err(mistake(format!(
                "`{name}` is an array; only numbers and strings can be tested"
            ))),
            (None, "comm" | "COMM" | "common_comm") => {
                Ok(subject(offset_of!(EventRecord, comm), COMM_SIZE, true))
            }
            (None, "cpu" | "CPU" | "common_cpu") => Ok(subject(offset_of!(Header, cpu), 2, false)),
            (None, "common_pid") => Ok(subject(offset_of!(Header, tid), 4, false)),
            (None, name) => {
                let own = format.map_or(&[][..], Format::fields).iter().map(Field::name);
                let names: Vec<&str> =
                    own.chain(["common_pid", "common_comm", "common_cpu"]).collect();
                let unknown = mistake(format!("{event} has no field `{name}`"));
                Err(unknown.offering(&names, &format!("it has {}", names.join(", "))))
            }
        }
    }

    fn test(&self, comparison: &Comparison) -> Result<Logic<FieldTest>, Mistake> {
        let Comparison { field, operator, operator_place, value } = comparison;
        let mut test = self.subject(field)?;
        let wrong_operator = |message| Err(self.expression.mistake(message, operator_place));
        let negates = matches!(operator, Operator::NotEqual | Operator::AtMost | Operator::AtLeast);
        if test.operation == TEST_MATCH {
            let pieces = match operator {
                Operator::Matches => glob(value.text.as_bytes()),
                Operator::Equal | Operator::NotEqual => {
                    value.text.bytes().flat_map(|byte| [PIECE_BYTE, byte]).collect()
                }
                _ => return wrong_operator("a string is compared with ==, != or ~"),
            };
            let room = test.pattern[..MAX_PATTERN - LONGEST_PIECE].get_mut(..pieces.len());
            let too_long = "this is too long to test; match a part of it with ~ and *";
            room.ok_or_else(|| self.expression.mistake(too_long, &value.place))?
                .copy_from_slice(&pieces);
        } else {
            test.operation = match operator {
                Operator::Equal | Operator::NotEqual => TEST_EQUAL,
                Operator::Less | Operator::AtLeast => TEST_BELOW,
                Operator::Greater | Operator::AtMost => TEST_ABOVE,
                Operator::AnyBit => TEST_ANY_BIT,
                Operator::Matches => {
                    return wrong_operator("~ is for strings, and this field is a number");
                }
            };
            test.value = self.number(value, &test)?;
        }
        Ok(Logic::Test(test).negated_if(negates))
    }

    /// The value as the field would hold it: -1 and 0xffffffff are the same to 32 bits.
    fn number(&self, value: &Word, test: &FieldTest) -> Result<u64, Mistake> {
        let term = |word: &Word| word.number().map_or_else(|| self.constant(word), Ok);
        let number = value.terms().iter().try_fold(0, |all, word| Ok(all | term(word)?))?;
        let bits = 8 * u32::from(test.size);
        if !(-(1 << (bits - 1))..1 << bits).contains(&number) {
            let message = format!("this does not fit the field's {bits} bits");
            return Err(self.expression.mistake(message, &value.place));
        }
        let raised = (number as u64) << (64 - bits);
        Ok(if test.is_signed == 1 {
            (raised as i64 >> (64 - bits)) as u64
        } else {
            raised >> (64 - bits)
        })
    }

    /// A name that the tracepoint prints for a value, or one of the calls' constants.
    fn constant(&self, word: &Word) -> Result<i128, Mistake> {
        let known = printed_names(self.event.format_text());
        let mut values =
            known.iter().filter(|(name, _)| *name == word.text).map(|(_, value)| *value);
        let own = values.next().filter(|&first| values.all(|other| other == first));
        let general = || Abi::HOST[0].table().constant(&word.text).map(|it| i128::from(it as i64));
        let directory = (word.text == "AT_FDCWD").then_some(AT_FDCWD.into());
        own.or(directory).or_else(general).ok_or_else(|| {
            let message = format!("`{}` is not a number or a known constant", word.text);
            let names = known.iter().map(|(name, _)| *name).filter(|name| *name != word.text);
            self.expression.mistake(message, &word.place).offering(names, "write its number")
        })
    }
}

/// The pairs such as `{ 1, "TIMER" }` in a format's text.
fn printed_names(format: &str) -> Vec<(&str, i128)> {
    let pairs = format.split('{').skip(1).filter_map(|rest| {
        let (number, name) = rest.split_once('}')?.0.split_once(',')?;
        let number = Word { text: number.trim().into(), is_quoted: false, place: 0..0 }.number()?;
        Some((name.trim().strip_prefix('"')?.strip_suffix('"')?, number))
    });
    pairs.collect()
}

/// The pieces of a pattern with `*`, `?`, `[a-z]`, `[!a]` and `\`.
fn glob(mut pattern: &[u8]) -> Vec<u8> {
    let mut pieces = Vec::new();
    while let Some((&first, rest)) = pattern.split_first() {
        pattern = rest;
        match (first, rest) {
            (b'*', _) => pieces.push(PIECE_STAR),
            (b'?', _) => pieces.push(PIECE_ANY),
            (b'\\', [escaped, rest @ ..]) => {
                pieces.extend([PIECE_BYTE, *escaped]);
                pattern = rest;
            }
            _ => match set(rest).filter(|_| first == b'[') {
                Some((members, rest)) => {
                    pieces.push(PIECE_SET);
                    pieces.extend(members);
                    pattern = rest;
                }
                None => pieces.extend([PIECE_BYTE, first]),
            },
        }
    }
    pieces
}

/// The bitmap of what follows a `[`, and what comes after its `]`.
fn set(text: &[u8]) -> Option<([u8; 32], &[u8])> {
    let (is_negated, text) = text.strip_prefix(b"!").map_or((false, text), |rest| (true, rest));
    // A `]` that comes first is a member.
    let end = 1 + text.get(1..)?.iter().position(|&byte| byte == b']')?;
    let (mut members, mut list) = ([0; 32], &text[..end]);
    while let [first, b'-', last, rest @ ..] | [first @ last, rest @ ..] = list {
        (*first..=*last).for_each(|byte| members[usize::from(byte / 8)] |= 1 << (byte % 8));
        list = rest;
    }
    Some((members.map(|bits: u8| if is_negated { !bits } else { bits }), &text[end + 1..]))
}
