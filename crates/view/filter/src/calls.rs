//! The fields that an expression can test in a call.

use sysbeam_abi::{Abi, Call, Field, Format, Int, Storage, Type};
use sysbeam_plan::Selection;
use sysbeam_text::Mistake;

use crate::binder::{Binder, Bound, INT, Misfit, NumberTest, WORD, comm_glob, explain};
use crate::check::{Check, Subject};
use crate::data::DataPlaces;
use crate::expression::{Comparison, Expression, Logic, Operator};
use crate::values::{self, Constants};
use crate::why;

/// The fields that every call has.
#[rustfmt::skip]
const OWN_FIELDS: [&str; 10] = [
    "ret", "errno", "duration", "time", "syscall", "abspath", "data", "comm", "common_pid", "common_tgid",
];
const REGISTERS: [&str; 6] = ["arg0", "arg1", "arg2", "arg3", "arg4", "arg5"];
const LONG: Int = Int { signed: true, ..WORD };

fn has_text(ty: &Type) -> bool {
    ty.contains(&mut |ty| match ty {
        Type::Int(_, format) => matches!(format, Format::Descriptor | Format::Directory),
        _ => matches!(ty, Type::String { .. } | Type::Bytes { .. }),
    })
}

fn about(subject: Subject, tests: Logic<NumberTest>) -> Logic<Check> {
    tests.map(|&test| Logic::Test(Check::Number(subject, test)))
}

fn number(
    binder: Binder,
    subject: Subject,
    int: Int,
    names: impl Fn() -> Constants,
) -> Bound<Check> {
    Ok(about(subject, binder.compare(int, binder.value(names)?)?))
}

fn result(binder: Binder, call: &Call) -> Bound<Check> {
    let value = binder.value(|| values::errors(-1))?;
    let Comparison { operator, value: word, .. } = binder.comparison;
    let (failed, succeeded) = (Check::failed(), Check::failed().negated_if(true));
    // Lines show every failure as -1.
    if word.number() == Some(-1) && matches!(operator, Operator::Equal | Operator::NotEqual) {
        return Ok(failed.negated_if(*operator == Operator::NotEqual));
    }
    let compared = |int| Ok(about(Subject::Result, binder.compare(int, value)?));
    Ok(Logic::Any(vec![
        Logic::All(vec![failed, compared(INT)?]),
        Logic::All(vec![succeeded, compared(call.result.as_int().unwrap_or(LONG))?]),
    ]))
}

fn data(binder: Binder, call: &'static Call) -> Option<Bound<Check>> {
    let arguments = call.arguments.shown_fields();
    let holders: Vec<_> = arguments.filter_map(|it| Some((it, DataPlaces::of(it)?))).collect();
    (!holders.is_empty()).then(|| {
        binder.text(|pattern| {
            let check = |(field, places)| {
                Logic::Test(Check::Text { field, data: Some(places), pattern: pattern.clone() })
            };
            Logic::Any(holders.into_iter().map(check).collect())
        })
    })
}

fn argument(binder: Binder, field: &'static Field) -> Option<Bound<Check>> {
    let Comparison { operator, value, .. } = binder.comparison;
    let text = || binder.text(|pattern| Logic::Test(Check::Text { field, data: None, pattern }));
    if has_text(field.ty) && (value.is_quoted || *operator == Operator::Matches) {
        return Some(text());
    }
    let subject = match field.storage {
        Storage::Register(index) if field.condition.is_none() => Subject::Register(index),
        _ => Subject::Field(field),
    };
    let may_be_text = matches!(field.ty, Type::Pointer { .. }) || value.text.contains('/');
    Some(match number(binder, subject, field.ty.as_int()?, || values::constants_of(field.ty)) {
        Err(Misfit::UnknownName(..)) if has_text(field.ty) && may_be_text => text(),
        bound => bound,
    })
}

/// None if the call lacks the field.
fn bind(
    comparison: &Comparison,
    takes_any_name: bool,
    abi: Abi,
    call: &'static Call,
) -> Option<Bound<Check>> {
    let binder = Binder { comparison, any_name_of: takes_any_name.then_some(abi) };
    let name = comparison.field.text.as_str();
    let named = |is_it: &dyn Fn(&Field) -> bool| call.arguments.shown_fields().find(|it| is_it(it));
    Some(match name {
        "ret" => result(binder, call),
        "errno" => number(binder, Subject::Errno, INT, || values::errors(1)),
        "duration" => binder.time().map(|tests| about(Subject::Duration, tests)),
        "time" => binder.time().map(|tests| about(Subject::Time, tests)),
        "syscall" => binder.text(|glob| Logic::constant(glob.matches(call.name))),
        "abspath" => binder.text(|glob| Check::path(vec![glob], false, call)),
        "comm" | "COMM" | "common_comm" => binder.text(|glob| Check::comm(&comm_glob(glob), call)),
        "common_pid" => number(binder, Subject::Tid, INT, Vec::new),
        "common_tgid" => number(binder, Subject::Pid, INT, Vec::new),
        _ if name.starts_with(why::PREFIX) => why::bind(binder, name)?,
        _ => match named(&|it| it.name == name).or(named(&|it| it.label == name)) {
            Some(field) => argument(binder, field)?,
            None if name == "data" => data(binder, call)?,
            None => {
                let register = Subject::Register(REGISTERS.iter().position(|it| *it == name)?);
                number(binder, register, Int::unsigned(abi.word_size()), Vec::new)
            }
        },
    })
}

/// An expression that makes sense for some of the calls that it applies to.
pub struct Condition {
    scope: Selection,
    /// Each comparison, and whether it takes any constant's name.
    logic: Logic<(Comparison, bool)>,
}

fn unknown_field(
    expression: &Expression,
    comparison: &Comparison,
    calls: &[(Abi, &Call)],
) -> Mistake {
    let field = &comparison.field;
    if field.text.starts_with(why::PREFIX) {
        let remedy = format!("those of causes are {}", Vec::from_iter(why::fields()).join(", "));
        let mistake =
            expression.mistake(format!("there is no field `{}`", field.text), &field.place);
        return mistake.offering(why::fields(), &remedy);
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
                    match bind(comparison, takes_any_name, abi, call) {
                        Some(Ok(_)) => {
                            return Ok(Logic::Test((comparison.clone(), takes_any_name)));
                        }
                        Some(Err(misfit)) => misfits.push(misfit),
                        None => {}
                    }
                }
            }
            let of_value = explain(expression, comparison, misfits);
            Err(of_value.unwrap_or_else(|| unknown_field(expression, comparison, &calls)))
        })?;
        Ok(Condition { scope: scope.clone(), logic })
    }

    /// A comparison that means nothing for this call is false.
    pub fn tree(&self, abi: Abi, number: i32, call: &'static Call) -> Logic<Check> {
        if !self.scope.contains(abi, number.into()) {
            return Logic::constant(true);
        }
        self.logic.map(|(comparison, takes_any_name)| {
            let bound = bind(comparison, *takes_any_name, abi, call).and_then(Result::ok);
            bound.unwrap_or(Logic::constant(false))
        })
    }
}
