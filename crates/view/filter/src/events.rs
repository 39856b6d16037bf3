//! Filters on tracepoints, faults and samples. The kernel decides on them, and in a replay user space.

use std::mem::offset_of;

use sysbeam_abi::{Abi, Int};
use sysbeam_decode::{EventClass, EventType, FieldValue, KernelEvent, Session};
use sysbeam_plan::FieldTests;
use sysbeam_plan::layout::*;
use sysbeam_stream::layout::{COMM_SIZE, EventRecord, Header, Payload};
use sysbeam_text::{Glob, GlobPiece, Mistake};
use sysbeam_tracefmt::{Field, Format};
use zerocopy::FromZeros;

use crate::binder::{Binder, Bound, INT, Misfit, NumberTest, comm_glob, explain};
use crate::expression::{Expression, Logic, Word};
use crate::values::{self, Constants};

/// The fields that every event has, unless its own have these names.
const COMMON_FIELDS: [&str; 5] = ["common_pid", "common_tgid", "common_comm", "common_cpu", "time"];
/// Where a tracepoint's bytes begin in its record.
const RAW_START: usize = size_of::<EventRecord>() + size_of::<Payload>();
/// The program reads a whole piece of a pattern wherever one begins.
const LONGEST_PIECE: usize = 34;
/// The kernel's test of a glob is several, since it knows no `**/`.
const MOST_SPELLINGS: usize = 16;

/// Something that an event has.
#[derive(Clone, Debug)]
enum Source {
    Field(Field),
    Comm,
    Cpu,
    Pid,
    Tid,
    Time,
}

#[derive(Clone, Debug)]
enum EventCheck {
    Number(Source, NumberTest),
    Text(Source, Glob),
}

/// An expression, for one type of event.
pub struct EventFilter(Logic<EventCheck>);

/// The error says why the field cannot be tested, unless there is no such field.
fn source_named(
    name: &str,
    event: &str,
    format: Option<&Format>,
) -> Result<Source, Option<String>> {
    Ok(match (format.and_then(|format| format.field(name)), name) {
        (_, "common_pid") => Source::Tid,
        (Some(_), "common_flags" | "common_preempt_count") => {
            Err(format!("the kernel does not show `{name}` to BPF; test another field"))?
        }
        (Some(field), _) if field.is_scalar() || field.is_text() => Source::Field(field.clone()),
        (Some(_), _) => {
            Err(format!("`{name}` of {event} is an array; only numbers and texts can be tested"))?
        }
        (None, "comm" | "COMM" | "common_comm") => Source::Comm,
        (None, "cpu" | "CPU" | "common_cpu") => Source::Cpu,
        (None, "common_tgid") => Source::Pid,
        (None, "time") => Source::Time,
        (None, _) => Err(None)?,
    })
}

/// The names that a format prints for values, in pairs such as `{ 1, "TIMER" }`.
fn printed_names(format: &Format) -> Constants {
    let pairs = format.print_text().split('{').skip(1).filter_map(|rest| {
        let (number, name) = rest.split_once('}')?.0.split_once(',')?;
        let number = Word { text: number.trim().into(), is_quoted: false, place: 0..0 }.number()?;
        Some((name.trim().strip_prefix('"')?.strip_suffix('"')?.to_owned().into(), number))
    });
    let all: Constants = pairs.collect();
    let is_clear = |(name, value): &(_, _)| all.iter().all(|it| it.0 != *name || it.1 == *value);
    all.iter().filter(|it| is_clear(it)).cloned().collect()
}

fn bind(binder: Binder, source: &Source, format: Option<&Format>) -> Bound<EventCheck> {
    let text = |glob| Logic::Test(EventCheck::Text(source.clone(), glob));
    let tests = match source {
        Source::Comm => return binder.text(|glob| text(comm_glob(glob))),
        Source::Field(field) if field.is_text() && field.name().ends_with("comm") => {
            let is_cut = !field.is_dynamic() && field.size() == COMM_SIZE;
            return binder.text(|glob| text(if is_cut { comm_glob(glob) } else { glob }));
        }
        Source::Field(field) if field.is_text() => return binder.text(text),
        Source::Field(field) => {
            let int = Int { signed: field.is_signed(), ..Int::unsigned(field.size() as u8) };
            // As for a call, `ret == EPERM` means the negative number.
            let errors = || if field.name() == "ret" { values::errors(-1) } else { Vec::new() };
            let own = || format.into_iter().flat_map(printed_names).chain(errors()).collect();
            let value = binder.value(own)?;
            if !values::fits(value, int) {
                Err(Misfit::Wrong(format!("this does not fit the field's {} bits", 8 * int.size)))?;
            }
            binder.compare(int, value)?
        }
        Source::Cpu => binder.compare(Int::unsigned(2), binder.value(Vec::new)?)?,
        Source::Pid | Source::Tid => binder.compare(INT, binder.value(Vec::new)?)?,
        Source::Time => binder.time()?,
    };
    Ok(tests.map(|&test| Logic::Test(EventCheck::Number(source.clone(), test))))
}

/// Binds each comparison, and gives `finish` the outcome.
fn bind_all<T>(
    expression: &Expression,
    event: &str,
    format: Option<&Format>,
    finish: impl Fn(&EventCheck) -> Bound<T>,
) -> Result<Logic<T>, Mistake> {
    expression.logic.try_map(&mut |comparison| {
        let Word { text: name, place, .. } = &comparison.field;
        let unknown = || {
            let own = format.map_or(&[][..], Format::fields).iter().map(Field::name);
            let names: Vec<&str> = own.chain(COMMON_FIELDS).collect();
            let mistake = expression.mistake(format!("{event} has no field `{name}`"), place);
            mistake.offering(&names, &format!("it has {}", names.join(", ")))
        };
        let source = source_named(name, event, format)
            .map_err(|why| why.map_or_else(unknown, |why| expression.mistake(why, place)))?;
        bind(Binder { comparison, any_name_of: Some(Abi::HOST[0]) }, &source, format)
            .and_then(|checks| checks.try_map(&mut &finish))
            .map_err(|misfit| explain(expression, comparison, vec![misfit]).unwrap_or_else(unknown))
    })
}

impl EventFilter {
    pub fn new(expression: &Expression, of_type: &EventType) -> Result<EventFilter, Mistake> {
        let format = match &of_type.class {
            EventClass::Tracepoint(format) => Some(format),
            _ => None,
        };
        let keep = |check: &EventCheck| Ok(Logic::Test(check.clone()));
        bind_all(expression, &of_type.name, format, keep).map(EventFilter)
    }

    /// None if that depends on what the record lacks.
    pub fn holds(&self, event: &KernelEvent, session: &Session) -> Option<bool> {
        self.0.evaluate(&mut |check| match check {
            EventCheck::Number(source, test) => Some(test.holds(match source {
                Source::Field(field) => test.int.read(field.bytes(event.raw())?)?,
                Source::Cpu => event.cpu.into(),
                Source::Pid => event.task.pid.into(),
                Source::Tid => event.task.tid.into(),
                Source::Time => session.since_start(event.time),
                Source::Comm => return None,
            })),
            EventCheck::Text(Source::Field(field), glob) => {
                match event.fields(u64::MAX).find(|(name, _)| *name == field.name())?.1 {
                    FieldValue::Bytes { bytes, is_cut: true } => glob.matches_cut(bytes),
                    FieldValue::Bytes { bytes, .. } => Some(glob.matches(bytes)),
                    _ => None,
                }
            }
            EventCheck::Text(_, glob) => Some(glob.matches(event.task.name())),
        })
    }
}

/// A test of `source`, as yet without its comparison.
fn blank_test(source: &Source) -> FieldTest {
    let (subject, offset, size) = match source {
        Source::Field(field) => {
            let subject = match field.is_dynamic() {
                true if field.type_name().starts_with("__rel_loc") => SUBJECT_RELATIVE,
                true => SUBJECT_ABSOLUTE,
                false => SUBJECT_INLINE,
            };
            (subject, RAW_START + field.offset(), field.size())
        }
        Source::Comm => (SUBJECT_INLINE, offset_of!(EventRecord, comm), COMM_SIZE),
        Source::Cpu => (SUBJECT_INLINE, offset_of!(Header, cpu), 2),
        Source::Pid => (SUBJECT_INLINE, offset_of!(Header, pid), 4),
        Source::Tid => (SUBJECT_INLINE, offset_of!(Header, tid), 4),
        Source::Time => (SUBJECT_SINCE_START, offset_of!(Header, time), 8),
    };
    FieldTest { subject, offset: offset as u16, size: size as u16, ..FieldTest::new_zeroed() }
}

/// The patterns of `field_tests.h` that together match what `glob` does.
fn spellings(glob: &Glob) -> Result<Vec<Vec<u8>>, Misfit> {
    let literal = |text: &[u8]| text.iter().flat_map(|&byte| [PIECE_BYTE, byte]).collect();
    let (mut patterns, mut has_set) = (vec![Vec::new()], false);
    for piece in glob.pieces() {
        let ways: Vec<Vec<u8>> = match piece {
            GlobPiece::Text(text) => vec![literal(text)],
            GlobPiece::Star => vec![vec![PIECE_STAR]],
            GlobPiece::Folders => vec![vec![], vec![PIECE_STAR, PIECE_BYTE, b'/']],
            GlobPiece::Set { members, .. } if members.is_empty() => vec![vec![PIECE_ANY]],
            GlobPiece::Set { members, is_negated } => {
                if members.iter().any(|range| !range.end().is_ascii()) {
                    let why = "the kernel can test only ASCII in [ ]; join several globs with ||";
                    return Err(Misfit::Wrong(why.into()));
                }
                let mut bits = [if *is_negated { 0xff } else { 0 }; 32];
                for byte in
                    (0..0x80).filter(|&it| members.iter().any(|set| set.contains(&char::from(it))))
                {
                    bits[usize::from(byte / 8)] ^= 1 << (byte % 8);
                }
                has_set = true;
                vec![[&[PIECE_SET], &bits[..]].concat()]
            }
        };
        let extended =
            |start: &Vec<u8>| Vec::from_iter(ways.iter().map(|way| [&start[..], way].concat()));
        patterns = patterns.iter().flat_map(extended).collect();
        if patterns.len() > MOST_SPELLINGS {
            return Err(Misfit::Wrong("this has too many **/ to test; use *".into()));
        }
    }
    patterns.extend(has_set.then(|| literal(glob.text())));
    Ok(patterns)
}

fn kernel_tests(check: &EventCheck) -> Bound<FieldTest> {
    match *check {
        EventCheck::Number(ref source, NumberTest { int, comparison, value }) => {
            let is_signed = int.signed.into();
            Ok(Logic::Test(FieldTest { comparison, value, is_signed, ..blank_test(source) }))
        }
        EventCheck::Text(ref source, ref glob) => {
            let test = |pattern: Vec<u8>| {
                let mut test = FieldTest { comparison: COMPARE_GLOB, ..blank_test(source) };
                let room = test.pattern[..MAX_PATTERN - LONGEST_PIECE].get_mut(..pattern.len());
                let too_long = "this is too long to test; match a part of it with ~ and *";
                room.ok_or(Misfit::Wrong(too_long.into()))?.copy_from_slice(&pattern);
                Ok(Logic::Test(test))
            };
            spellings(glob)?.into_iter().map(test).collect::<Result<_, _>>().map(Logic::Any)
        }
    }
}

/// The tests by which the kernel decides on the events with this name and, for a tracepoint, format.
pub fn field_tests(
    expression: &Expression,
    event: &str,
    format: Option<&Format>,
) -> Result<FieldTests, Mistake> {
    let (logic, mut tests) = (bind_all(expression, event, format, kernel_tests)?, Vec::new());
    let (accept, reject) = (SIEVE_ACCEPT.into(), SIEVE_REJECT.into());
    let first = logic.branch(accept, reject, &mut |test, if_true, if_false| {
        tests.push(FieldTest { if_true, if_false, ..*test });
        accept + tests.len() as u32
    });
    Ok(FieldTests { first, tests })
}
