//! Compiles descriptions of system calls into the plans that sources carry out.

mod compile;
mod interpreter;
mod selection;
mod sieve;

/// The layouts of `include/plan.h`.
pub mod layout {
    include!(concat!(env!("OUT_DIR"), "/plan.rs"));
    include!(concat!(env!("OUT_DIR"), "/sieve.rs"));
}

use sysbeam_abi::{Abi, Call, Field};

use self::compile::{Compiler, Phase};
pub use self::interpreter::{Machine, Subject};
use self::layout::*;
pub use self::selection::{Selection, SelectionError, nearest_name};
pub use self::sieve::{Counting, FieldTests, Sieve, Surplus, Tests, planned_calls};

/// Which descriptors are named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    Off,
    /// All that a call takes or returns, and the working directory if a path is relative to it.
    Descriptors,
    /// Also the working directory wherever `AT_FDCWD` is passed.
    Everything,
}

/// How much is captured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capture {
    /// Bytes of a buffer, and elements of an array.
    pub limit: u64,
    /// Abbreviate nothing, the environment included.
    pub verbose: bool,
    pub naming: Naming,
}

/// An argument that a filter needs more of than lines show: all its elements, and `limit` bytes of each.
#[derive(Clone, Copy, Debug)]
pub struct Search {
    pub abi: Abi,
    pub number: i32,
    pub argument: &'static Field,
    pub limit: u64,
}

/// What to do for each call of this machine's ABIs.
#[derive(Clone, Debug)]
pub struct Plan {
    /// [`CALLS_PER_ABI`] entries for each of [`Abi::HOST`].
    pub calls: Vec<CallPlan>,
    pub steps: Vec<Step>,
}

/// The index in [`Plan::calls`] of a call of the ABI at `abi_index` in [`Abi::HOST`].
pub fn call_index(abi_index: usize, number: i64) -> usize {
    abi_index * CALLS_PER_ABI + (number as u64).min(CALLS_PER_ABI as u64 - 1) as usize
}

fn flags_of(call: &Call) -> u32 {
    let marks = [
        (call.forks, CALL_FORKS),
        (call.executes, CALL_EXECUTES),
        (call.restores_registers, CALL_RESTORES_REGISTERS),
        (
            matches!(call.result, sysbeam_abi::Type::Int(_, sysbeam_abi::Format::Descriptor)),
            CALL_OPENS,
        ),
        (call.never_fails, CALL_NEVER_FAILS),
    ];
    marks
        .into_iter()
        .filter(|(is_set, _)| *is_set)
        .fold(CALL_SELECTED, |flags, (_, flag)| flags | flag)
}

/// What leads the hooks from a multiplexer to the call inside, whether or not either is selected.
fn multiplexing_flags(abi_index: usize, call: &Call) -> u32 {
    const _: () = assert!(CALLS_PER_MULTIPLEXER == sysbeam_abi::INNER_CALLS as usize);
    match (call.multiplexes, call.inner) {
        (Some(it), _) => {
            CALL_MULTIPLEXES | (call_index(abi_index, it.first_number.into()) as u32) << 16
        }
        (_, Some(_)) => CALL_INNER,
        _ => 0,
    }
}

impl Plan {
    /// The plan that captures the selected calls.
    pub fn compile(selection: &Selection, capture: Capture) -> Plan {
        Plan::compile_each(selection, |_, _| Some(capture), &[])
    }

    /// The same, but it copies none of the data that is read and written, and no string but paths.
    pub fn compile_without_data(selection: &Selection, capture: Capture) -> Plan {
        Plan::compile_with(selection, false, &|_, _| Some(capture), &[])
    }

    /// The plan that captures for each selected call what `capture_of` says: for None, only its registers.
    /// After that, it captures what the searches need.
    pub fn compile_each(
        selection: &Selection,
        capture_of: impl Fn(Abi, &Call) -> Option<Capture>,
        searches: &[Search],
    ) -> Plan {
        Plan::compile_with(selection, true, &capture_of, searches)
    }

    fn compile_with(
        selection: &Selection,
        keeps_data: bool,
        capture_of: &dyn Fn(Abi, &Call) -> Option<Capture>,
        searches: &[Search],
    ) -> Plan {
        let mut compiler = Compiler::new(Capture { limit: 0, verbose: false, naming: Naming::Off });
        compiler.keeps_data = keeps_data;
        let mut calls =
            vec![CallPlan { at_entry: 0, at_exit: 0, flags: 0 }; Abi::HOST.len() * CALLS_PER_ABI];
        for (abi_index, &abi) in Abi::HOST.iter().enumerate() {
            for number in
                (0..CALLS_PER_ABI as i64).filter(|&number| selection.contains(abi, number))
            {
                let call = abi.table().call(number).unwrap_or(abi.table().unknown_call());
                let plan = &mut calls[call_index(abi_index, number)];
                // The decoder needs a multiplexer's arguments even to name the call inside.
                let least =
                    call.inner.map(|_| Capture { limit: 0, verbose: false, naming: Naming::Off });
                if let Some(capture) = capture_of(abi, call).or(least) {
                    compiler.capture = capture;
                    let is_own = |it: &&Search| it.abi == abi && i64::from(it.number) == number;
                    let searches: Vec<&Search> = searches.iter().filter(is_own).collect();
                    plan.at_entry = compiler.call(call, Phase::Entry, &searches);
                    plan.at_exit = compiler.call(call, Phase::Exit, &searches);
                }
                plan.flags |= flags_of(call);
                let seen_as = call.inner.map_or(number, |inner| inner.outer_number.into());
                calls[call_index(0, seen_as)].flags |= CALL_WATCHED;
            }
            for call in abi.table().all_calls() {
                calls[call_index(abi_index, call.number.into())].flags |=
                    multiplexing_flags(abi_index, call);
            }
        }
        // A number that is watched for one ABI's call may be one of these in another.
        let is_watched =
            |call: &&Call| calls[call_index(0, call.number.into())].flags & CALL_WATCHED != 0;
        let mut watched =
            Abi::HOST.iter().flat_map(|abi| abi.table().all_calls()).filter(is_watched);
        if watched.any(|call| call.executes || call.restores_registers) {
            // sigreturn exits as -1, and any exec as the execve of the new program's ABI.
            let execs = Abi::HOST.iter().filter_map(|abi| abi.table().call_named("execve"));
            for number in execs.map(|call| call.number.into()).chain([-1]) {
                calls[call_index(0, number)].flags |= CALL_WATCHED;
            }
        }
        Plan { calls, steps: compiler.into_steps() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fullest_plans_fit_the_machine() {
        for verbose in [false, true] {
            let plan = Plan::compile(
                &Selection::all(),
                Capture { limit: 1 << 20, verbose, naming: Naming::Everything },
            );
            assert!(plan.steps.len() <= MAX_STEPS, "{} steps", plan.steps.len());
            for step in &plan.steps {
                assert!(
                    usize::from(step.to.max(step.left).max(step.right)) < REGISTERS,
                    "{step:?}"
                );
                assert!(usize::from(step.target) < plan.steps.len(), "{step:?}");
            }
        }
    }

    #[test]
    fn write_takes_two_steps_at_entry_and_none_at_exit() {
        let selection = Selection::parse("write").unwrap();
        let plan = Plan::compile(
            &selection,
            Capture { limit: 32, verbose: false, naming: Naming::Descriptors },
        );
        let write = plan.calls[Abi::HOST[0].table().call_named("write").unwrap().number as usize];
        let [name, copy] = plan.steps[write.at_entry.into()..][..2] else { unreachable!() };
        assert_eq!((name.operation, name.left), (OP_DESCRIPTOR, 0));
        assert_eq!(
            (copy.operation, copy.left, copy.right, copy.value, copy.flags),
            (OP_BUFFER, 1, 2, 32, STEP_LAST)
        );
        assert_eq!(write.at_exit, 0);
        assert_eq!(
            plan.calls.iter().filter(|call| call.flags & CALL_SELECTED != 0).count(),
            Abi::HOST.len()
        );
    }
}
