//! Gives an expression's comparisons their meaning for each call.

use std::convert::Infallible;

use sysbeam_abi::{Abi, Call, Field, Format, Int, Storage, Type};
use sysbeam_expression::{Comparison, Expression, Logic, Mistake, Operator, Word};
use sysbeam_plan::Selection;
use sysbeam_plan::layout::*;

use crate::check::{Check, INT, Subject, WORD};
use crate::data::DataPlaces;
use crate::values::{self, Constants};
use crate::{Pattern, parse_time};

/// The fields that every call has.
#[rustfmt::skip]
const OWN_FIELDS: [&str; 10] = [
    "ret", "errno", "duration", "time", "syscall", "abspath", "data", "comm", "common_pid", "common_tgid",
];
const REGISTERS: [&str; 6] = ["arg0", "arg1", "arg2", "arg3", "arg4", "arg5"];
const LONG: Int = Int { signed: true, ..WORD };

/// Why a comparison means nothing for a call. The later ones say more.
enum Misfit {
    NoField,
    Wrong(&'static str),
    BadGlob(String),
    UnknownName(Word, Constants),
}

type Bound = Result<Logic<Check>, Misfit>;

/// One comparison, for one call.
struct Binder<'a> {
    comparison: &'a Comparison,
    abi: Abi,
    call: &'static Call,
    /// Any constant will do, not only those that the field is shown by.
    takes_any_name: bool,
}

fn has_text(ty: &Type) -> bool {
    ty.contains(&mut |ty| match ty {
        Type::Int(_, format) => matches!(format, Format::Descriptor | Format::Directory),
        _ => matches!(ty, Type::String { .. } | Type::Bytes { .. }),
    })
}

impl Binder<'_> {
    fn value(&self, constants: impl Fn() -> Constants) -> Result<i128, Misfit> {
        self.comparison.value.terms().into_iter().try_fold(0, |value, term| {
            let named = || {
                // An error's constant has its sign already.
                let name = term.text.strip_prefix("-E").map_or(&*term.text, |_| &term.text[1..]);
                let own =
                    constants().into_iter().find(|(it, _)| it.full == name || it.short == name);
                let other = self.abi.table().constant(&term.text).filter(|_| self.takes_any_name);
                own.map(|(_, value)| value).or(other.map(|value| (value as i64).into()))
            };
            match term.number().or_else(named) {
                Some(more) => Ok(value | more),
                None => Err(Misfit::UnknownName(term, constants())),
            }
        })
    }

    fn compare(&self, subject: Subject, int: Int, value: i128) -> Bound {
        let (comparison, is_negated) = match self.comparison.operator {
            Operator::Equal => (COMPARE_EQUAL, false),
            Operator::NotEqual => (COMPARE_EQUAL, true),
            Operator::Less => (COMPARE_LESS, false),
            Operator::AtLeast => (COMPARE_LESS, true),
            Operator::Greater => (COMPARE_GREATER, false),
            Operator::AtMost => (COMPARE_GREATER, true),
            Operator::AnyBit if value == 0 => {
                return Err(Misfit::Wrong(
                    "this is 0, so & never holds; test the other bits, as in !(flags & (O_WRONLY|O_RDWR))",
                ));
            }
            Operator::AnyBit => (COMPARE_ANY_BIT, false),
            Operator::Matches => {
                return Err(Misfit::Wrong("the field is a number, and ~ is for texts; use =="));
            }
        };
        let is_order = matches!(comparison, COMPARE_LESS | COMPARE_GREATER);
        // An order is that of the numbers as they are written, whatever the field can hold.
        let check = match value {
            ..0 if is_order && !int.signed => Logic::constant(comparison == COMPARE_GREATER),
            _ if is_order && int.signed && value > i64::MAX.into() => {
                Logic::constant(comparison == COMPARE_LESS)
            }
            _ if is_order => Check::number(subject, int, comparison, value as u64),
            _ => Check::number(subject, int, comparison, values::stored(value, int)),
        };
        Ok(check.negated_if(is_negated))
    }

    fn number(&self, subject: Subject, int: Int, constants: impl Fn() -> Constants) -> Bound {
        self.compare(subject, int, self.value(constants)?)
    }

    fn text(&self, check: impl FnOnce(Pattern) -> Logic<Check>) -> Bound {
        let Comparison { operator, value, .. } = self.comparison;
        let pattern = match operator {
            Operator::Equal | Operator::NotEqual => Pattern::exact(value.text.as_bytes()),
            Operator::Matches => Pattern::glob(value.text.as_bytes()).map_err(Misfit::BadGlob)?,
            _ => return Err(Misfit::Wrong("a text can only be compared with ==, != and ~")),
        };
        Ok(check(pattern).negated_if(*operator == Operator::NotEqual))
    }

    fn result(&self) -> Bound {
        let value = self.value(|| values::errors(-1))?;
        let operator = self.comparison.operator;
        let of_success = self.call.result.as_int().unwrap_or(LONG);
        let (failed, succeeded) = (Check::failed(), Check::failed().negated_if(true));
        // Lines show every failure as -1.
        if value == -1
            && self.comparison.value.number().is_some()
            && matches!(operator, Operator::Equal | Operator::NotEqual)
        {
            return Ok(failed.negated_if(operator == Operator::NotEqual));
        }
        Ok(Logic::Any(vec![
            Logic::All(vec![failed, self.compare(Subject::Result, INT, value)?]),
            Logic::All(vec![succeeded, self.compare(Subject::Result, of_success, value)?]),
        ]))
    }

    fn time(&self, subject: Subject) -> Bound {
        let value = &self.comparison.value;
        let time = parse_time(&value.text, None).map(|time| time.as_nanos() as i128);
        let time = time.or(value.number().filter(|&number| number == 0));
        let time = time.ok_or(Misfit::Wrong("a time needs a unit: ns, us, ms or s"))?;
        self.compare(subject, WORD, time)
    }

    fn data(&self) -> Bound {
        let arguments = self.call.arguments.shown_fields();
        let holders: Vec<_> = arguments.filter_map(|it| Some((it, DataPlaces::of(it)?))).collect();
        if holders.is_empty() {
            return Err(Misfit::NoField);
        }
        self.text(|pattern| {
            let check = |(field, places)| {
                Logic::Test(Check::Text { field, data: Some(places), pattern: pattern.clone() })
            };
            Logic::Any(holders.into_iter().map(check).collect())
        })
    }

    fn argument(&self, field: &'static Field) -> Bound {
        let Comparison { operator, value, .. } = self.comparison;
        let text = || self.text(|pattern| Logic::Test(Check::Text { field, data: None, pattern }));
        if has_text(field.ty) && (value.is_quoted || *operator == Operator::Matches) {
            return text();
        }
        let subject = match field.storage {
            Storage::Register(index) if field.condition.is_none() => Subject::Register(index),
            _ => Subject::Field(field),
        };
        let int = field.ty.as_int().ok_or(Misfit::NoField)?;
        let is_pointer = matches!(field.ty, Type::Pointer { .. });
        match self.number(subject, int, || values::constants_of(field.ty)) {
            Err(Misfit::UnknownName(..))
                if has_text(field.ty) && (is_pointer || value.text.contains('/')) =>
            {
                text()
            }
            bound => bound,
        }
    }

    fn bind(&self) -> Bound {
        let (name, call) = (self.comparison.field.text.as_str(), self.call);
        let named =
            |is_it: &dyn Fn(&Field) -> bool| call.arguments.shown_fields().find(|it| is_it(it));
        match name {
            "ret" => self.result(),
            "errno" => self.number(Subject::Errno, INT, || values::errors(1)),
            "duration" => self.time(Subject::Duration),
            "time" => self.time(Subject::Time),
            "syscall" => {
                self.text(|pattern| Logic::constant(pattern.matches(call.name.as_bytes())))
            }
            "abspath" => self.text(|pattern| Check::path(vec![pattern], false, call)),
            "comm" | "COMM" | "common_comm" => {
                self.text(|pattern| Check::comm(&pattern.of_comm(), call))
            }
            "common_pid" => self.number(Subject::Tid, INT, Vec::new),
            "common_tgid" => self.number(Subject::Pid, INT, Vec::new),
            _ => match named(&|it| it.name == name).or(named(&|it| it.label == name)) {
                Some(field) => self.argument(field),
                None if name == "data" => self.data(),
                None => {
                    let index =
                        REGISTERS.iter().position(|it| *it == name).ok_or(Misfit::NoField)?;
                    self.number(
                        Subject::Register(index),
                        Int::unsigned(self.abi.word_size()),
                        Vec::new,
                    )
                }
            },
        }
    }
}

/// An expression that makes sense for some of the calls that it applies to.
pub struct Condition {
    scope: Selection,
    /// Each comparison, and whether it takes any constant's name.
    logic: Logic<(Comparison, bool)>,
}

fn explain(
    expression: &Expression,
    comparison: &Comparison,
    misfits: Vec<Misfit>,
    calls: &[(Abi, &Call)],
) -> Mistake {
    let (mut unknown, mut names) = (None, Vec::new());
    for misfit in misfits {
        match misfit {
            Misfit::NoField => {}
            Misfit::Wrong(problem) => return expression.mistake(problem, &comparison.value.place),
            Misfit::BadGlob(problem) => {
                return expression.mistake(problem, &comparison.value.place);
            }
            Misfit::UnknownName(word, constants) => {
                unknown.get_or_insert(word);
                names.extend(constants.iter().flat_map(|(name, _)| [name.full, name.short]));
            }
        }
    }
    let field = &comparison.field;
    if let Some(word) = unknown {
        let problem =
            format!("`{}` is neither a number nor a name that `{}` has", word.text, field.text);
        return expression.mistake(problem, &word.place).offering(names, "give a number");
    }
    let mut fields: Vec<&str> = calls
        .iter()
        .flat_map(|(_, call)| call.arguments.shown_fields().map(|it| it.name))
        .collect();
    fields.sort_unstable();
    fields.dedup();
    let arguments =
        if fields.len() <= 12 { fields.join(", ") } else { "the arguments' names".into() };
    let remedy = format!("the fields are {}, and {arguments}", OWN_FIELDS.join(", "));
    let problem = format!("none of the selected calls has a field `{}`", field.text);
    expression
        .mistake(problem, &field.place)
        .offering(fields.into_iter().chain(OWN_FIELDS), &remedy)
}

/// A call's name is easily mistyped, and would just never match.
fn check_call_name(
    expression: &Expression,
    comparison: &Comparison,
    abis: &[Abi],
) -> Result<(), Mistake> {
    let Comparison { field, operator, value, .. } = comparison;
    let names =
        || abis.iter().flat_map(|abi| abi.table().calls_and_requests()).map(|call| call.name);
    if field.text != "syscall"
        || *operator == Operator::Matches
        || names().any(|it| it == value.text)
    {
        return Ok(());
    }
    let mistake = expression.mistake(format!("there is no call `{}`", value.text), &value.place);
    Err(mistake.offering(names(), "`sysbeam list` shows them all"))
}

impl Condition {
    pub fn new(
        expression: &Expression,
        scope: &Selection,
        selection: &Selection,
        abis: &[Abi],
    ) -> Result<Condition, Mistake> {
        let all = abis
            .iter()
            .flat_map(|&abi| abi.table().calls_and_requests().map(move |call| (abi, call)));
        let applies = |&(abi, call): &(Abi, &Call)| {
            [scope, selection].iter().all(|it| it.contains(abi, call.number.into()))
        };
        let calls: Vec<(Abi, &'static Call)> = all.filter(applies).collect();
        let logic = expression.logic.try_map(&mut |comparison| {
            check_call_name(expression, comparison, abis)?;
            let mut misfits = Vec::new();
            // `flags & O_CREAT` is about open's flags, and must not test the same bit of mmap's.
            for takes_any_name in [false, true] {
                for &(abi, call) in &calls {
                    match (Binder { comparison, abi, call, takes_any_name }).bind() {
                        Ok(_) => return Ok(Logic::Test((comparison.clone(), takes_any_name))),
                        Err(misfit) => misfits.push(misfit),
                    }
                }
            }
            Err(explain(expression, comparison, misfits, &calls))
        })?;
        Ok(Condition { scope: scope.clone(), logic })
    }

    /// A comparison that means nothing for this call is false.
    pub fn tree(&self, abi: Abi, number: i32, call: &'static Call) -> Logic<Check> {
        if !self.scope.contains(abi, number.into()) {
            return Logic::constant(true);
        }
        let Ok(tree) = self.logic.try_map(&mut |&(ref comparison, takes_any_name)| {
            let bound = Binder { comparison, abi, call, takes_any_name }.bind();
            Ok::<_, Infallible>(bound.unwrap_or(Logic::constant(false)))
        });
        tree
    }
}
