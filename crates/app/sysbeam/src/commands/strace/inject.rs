//! strace's `-e inject=` and `-e fault=`.

use sysbeam_abi::names::{self, MAX_ERRNO, MAX_SIGNAL};
use sysbeam_abi::{Abi, Group};
use sysbeam_live::{Injection, Occasions, Poke};
use sysbeam_plan::{Selection, nearest_name};

use crate::cli::values::microseconds;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Tampering (with ptrace)")]
pub struct TamperArgs {
    /// Tamper with calls: SET, then each after a colon: error=ERRNO or retval=N, signal=SIG, syscall=NAME, delay_enter=T, delay_exit=T, poke_enter=@argN=HEX, poke_exit=@argN=HEX, when=FIRST[..LAST][+[STEP]]
    #[arg(long, value_name = "SET:WHAT", value_parser = |text: &str| parse(text, false))]
    inject: Vec<(Selection, Injection)>,

    /// SET[:error=ERRNO][:when=WHEN]: the same, with ENOSYS unless given
    #[arg(long, value_name = "SET", value_parser = |text: &str| parse(text, true))]
    fault: Vec<(Selection, Injection)>,
}

impl TamperArgs {
    pub fn injections(&self) -> Vec<(Selection, Injection)> {
        [&self.fault[..], &self.inject].concat()
    }
}

const LARGEST_POKE: usize = 1024;
const KEYS: &str =
    "error, retval, signal, syscall, delay_enter, delay_exit, poke_enter, poke_exit and when";

fn errno(text: &str) -> Result<i64, String> {
    let by_name = || {
        names::errnos()
            .iter()
            .find(|errno| errno.name.eq_ignore_ascii_case(text))
            .map(|errno| errno.number.into())
    };
    text.parse().ok().or_else(by_name).filter(|number| (1..=MAX_ERRNO).contains(number)).ok_or_else(
        || {
            let nearest = nearest_name(text, names::errnos().iter().map(|errno| errno.name));
            format!(
                "give a name such as {}, or a number from 1 to {MAX_ERRNO}",
                nearest.unwrap_or("ENOENT")
            )
        },
    )
}

fn number(text: &str) -> Result<i64, String> {
    let parsed = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None if text.starts_with('0') => u64::from_str_radix(text, 8).ok(),
        None => text.parse().ok().or_else(|| text.parse::<i64>().ok().map(|number| number as u64)),
    };
    parsed.map(|number| number as i64).ok_or_else(|| "give a whole number".into())
}

fn signal(text: &str) -> Result<i32, String> {
    let number = text
        .parse()
        .ok()
        .or_else(|| names::signal_number(text))
        .filter(|number| (1..=MAX_SIGNAL).contains(number));
    number
        .map(|number| number as i32)
        .ok_or_else(|| format!("give a name such as SIGUSR1, or a number from 1 to {MAX_SIGNAL}"))
}

fn poke(text: &str) -> Option<Poke> {
    let (argument, digits) = text.strip_prefix("@arg")?.split_once('=')?;
    let argument =
        argument.parse::<usize>().ok().filter(|argument| (1..=6).contains(argument))? - 1;
    let byte = |at: usize| {
        u8::from_str_radix(digits.get(at..at + 2).filter(|pair| !pair.starts_with('+'))?, 16).ok()
    };
    let bytes: Vec<u8> = (0..digits.len()).step_by(2).map(byte).collect::<Option<_>>()?;
    (1..=LARGEST_POKE).contains(&bytes.len()).then_some(Poke { argument, bytes })
}

fn pokes(text: &str) -> Result<Vec<Poke>, String> {
    let all: Option<Vec<Poke>> = text.split(',').map(poke).collect();
    all.ok_or_else(|| {
        format!(
            "give @argN=HEX, with N from 1 to 6 and up to {LARGEST_POKE} bytes, such as @arg2=6869"
        )
    })
}

/// `FIRST[..LAST][+[STEP]]`
fn occasions(text: &str) -> Option<Occasions> {
    let (range, step) =
        text.split_once('+').map_or((text, None), |(range, step)| (range, Some(step)));
    let (first, last) =
        range.split_once("..").map_or((range, None), |(first, last)| (first, Some(last)));
    let first: u32 = first.parse().ok()?;
    let last = match last {
        Some(last) => last.parse().ok()?,
        None if step.is_some() => u32::MAX,
        None => first,
    };
    let step = step.filter(|step| !step.is_empty()).map_or(Some(1), |step| step.parse().ok())?;
    ((1..=last).contains(&first) && step > 0).then_some(Occasions { first, last, step })
}

fn harmless_call(name: &str) -> Result<String, String> {
    let call = Abi::HOST[0].table().call_named(name).zip(Group::named("pure"));
    let is_harmless = call.is_some_and(|(call, pure)| call.groups.contains(pure));
    if is_harmless {
        Ok(name.into())
    } else {
        Err("give a call of the group %pure, such as getpid".into())
    }
}

fn apply(injection: &mut Injection, key: &str, value: &str) -> Result<(), String> {
    match key {
        "error" | "retval" if injection.result.is_some() => {
            return Err("give only one error or retval".into());
        }
        "error" => injection.result = Some(-errno(value)?),
        "retval" => injection.result = Some(number(value)?),
        "signal" => injection.signal = Some(signal(value)?),
        "syscall" => injection.substitute = Some(harmless_call(value)?),
        "delay_enter" => injection.delay_enter = Some(microseconds(value)?),
        "delay_exit" => injection.delay_exit = Some(microseconds(value)?),
        "poke_enter" => injection.poke_enter = pokes(value)?,
        "poke_exit" => injection.poke_exit = pokes(value)?,
        "when" => {
            injection.when = occasions(value)
                .ok_or("give FIRST[..LAST][+[STEP]], counting from 1, such as 2+3")?
        }
        _ => return Err(format!("the keys are {KEYS}")),
    }
    Ok(())
}

/// Parses `SET[:KEY=VALUE]…`. A fault is an injection that fails with ENOSYS unless it says otherwise.
fn parse(text: &str, is_fault: bool) -> Result<(Selection, Injection), String> {
    let kind = if is_fault { "fault" } else { "inject" };
    let mut parts = text.split(':');
    let calls = Selection::parse(parts.next().unwrap_or("")).map_err(|error| error.to_string())?;
    let mut injection = Injection::default();
    for part in parts.filter(|part| !part.is_empty()) {
        let (key, value) = part.split_once('=').unwrap_or((part, ""));
        let applied = match key {
            "error" | "when" => apply(&mut injection, key, value),
            _ if is_fault => {
                Err("a fault takes only error and when; use -e inject for the rest".into())
            }
            _ => apply(&mut injection, key, value),
        };
        applied
            .map_err(|remedy| format!("invalid {kind} argument '{text}' at '{part}': {remedy}"))?;
    }
    injection.result = injection.result.or(is_fault.then_some(-i64::from(libc::ENOSYS)));
    if injection.substitute.is_some() && injection.result.is_none() {
        return Err(format!(
            "invalid inject argument '{text}': syscall needs an error or a retval too"
        ));
    }
    if injection == (Injection { when: injection.when, ..Injection::default() }) {
        return Err(format!(
            "invalid inject argument '{text}': it injects nothing; add one such as :error=EIO"
        ));
    }
    Ok((calls, injection))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn occasions_follow_straces_notation() {
        let of = |text| occasions(text).map(|when| (when.first, when.last, when.step));
        let expected = [(3, 3, 1), (3, u32::MAX, 1), (3, u32::MAX, 2), (3, 7, 1), (3, 7, 2)];
        assert_eq!(["3", "3+", "3+2", "3..7", "3..7+2"].map(of), expected.map(Some));
        assert_eq!(["0", "", "3..2", "3+0", "-1"].map(of), [None; 5]);
    }

    #[test]
    fn what_is_wrong_is_pointed_at() {
        for (text, message) in [
            ("read", "injects nothing"),
            ("read:error=ENOEN", "such as ENOENT"),
            ("read:error=EIO:retval=1", "only one"),
            ("read:poke_exit=@arg7=00", "N from 1 to 6"),
            ("read:poke_exit=@arg1=0", "@argN=HEX"),
            ("read:delay_exit=soon", "microseconds"),
            ("reed:error=EIO", "did you mean 'read'"),
        ] {
            assert!(parse(text, false).unwrap_err().contains(message), "{text}");
        }
    }
}
