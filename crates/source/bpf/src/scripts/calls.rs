//! Which script has taken over which system call, and what scripts are told about the calls.

use libbpf_rs::{MapCore, MapFlags, MapHandle, MapType};
use sysbeam_abi::{Abi, Call, Direction, PATH_MAX, Storage, Type};
use sysbeam_plan::layout::{CALL_SCRIPT_ENTERS, CALL_SCRIPT_EXITS, CALLS_PER_ABI};
use sysbeam_plan::{Plan, Selection, call_index};
use sysbeam_text::{Context, Result, ensure};
use zerocopy::IntoBytes;

use crate::events::of_calls::End;
use crate::scripts::layout::{MAX_CALL_STRINGS, NO_ARGUMENT, ScriptedCall};
use crate::scripts::script::Script;

/// A program's offer to send one end of a call, or of every call.
#[derive(Clone, Copy)]
pub struct Claim {
    pub script: usize,
    pub hook: u16,
    pub end: End,
    pub number: Option<u32>,
}

impl Claim {
    /// The tracepoints of single calls fire only in the native ABI.
    fn covers(&self, abi: Abi, number: usize) -> bool {
        self.number.is_none_or(|own| abi == Abi::HOST[0] && own as usize == number)
    }
}

/// All the offers, in the order of the command line.
#[derive(Default)]
pub struct Claims(pub Vec<Claim>);

fn every_call() -> impl Iterator<Item = (usize, Abi, usize)> {
    let abis = Abi::HOST.iter().enumerate();
    abis.flat_map(|(index, &abi)| (0..CALLS_PER_ABI).map(move |number| (index, abi, number)))
}

impl Claims {
    /// The hooks that send a call's entry and exit, or 0. Both are one script's, and a program
    /// for that very call goes before one for all.
    fn owners(&self, abi: Abi, number: usize) -> [u16; 2] {
        let offers = || self.0.iter().filter(|claim| claim.covers(abi, number));
        let script = offers().min_by_key(|claim| claim.number.is_none()).map(|claim| claim.script);
        [End::Entry, End::Exit].map(|end| {
            let own = offers().filter(|claim| Some(claim.script) == script && claim.end == end);
            own.min_by_key(|claim| claim.number.is_none()).map_or(0, |claim| claim.hook)
        })
    }

    /// The hooks whose every call is another's.
    pub fn overruled(&self) -> impl Iterator<Item = u16> {
        let is_overruled = |claim: &&Claim| {
            let number = claim.number.map_or(CALLS_PER_ABI - 1, |number| number as usize);
            !self.owners(Abi::HOST[0], number).contains(&claim.hook)
        };
        self.0.iter().filter(is_overruled).map(|claim| claim.hook)
    }

    /// The calls that some script covers.
    pub fn covered(&self) -> Selection {
        let mut covered = Selection::none();
        for (_, abi, number) in every_call() {
            covered.set(abi, number as i64, self.0.iter().any(|claim| claim.covers(abi, number)));
        }
        covered
    }

    /// Takes the selected calls' ends out of `plan`, and tells the wrapper whose they are.
    pub fn hand_over(
        &self,
        selection: &Selection,
        plan: &mut Plan,
        table: &MapHandle,
    ) -> Result<()> {
        for (abi_index, abi, number) in every_call() {
            let [entry_hook, exit_hook] = self.owners(abi, number);
            if !selection.contains(abi, number as i64) || entry_hook | exit_hook == 0 {
                continue;
            }
            let index = call_index(abi_index, number as i64);
            plan.calls[index].flags |= if entry_hook == 0 { 0 } else { CALL_SCRIPT_ENTERS }
                | if exit_hook == 0 { 0 } else { CALL_SCRIPT_EXITS };
            let call = abi.table().call(number as i64).unwrap_or(abi.table().unknown_call());
            let mut strings = [NO_ARGUMENT as u8; MAX_CALL_STRINGS];
            strings.iter_mut().zip(string_arguments(call)).for_each(|(to, at)| *to = at as u8);
            let address = call.socket_address.unwrap_or(NO_ARGUMENT as u8);
            let scripted = ScriptedCall { entry_hook, exit_hook, strings, address };
            table.update((index as u32).as_bytes(), scripted.as_bytes(), MapFlags::ANY)?;
        }
        Ok(())
    }
}

/// The registers in which a call is given strings.
fn string_arguments(call: &Call) -> impl Iterator<Item = usize> {
    call.arguments.fields.iter().filter_map(|field| match (field.ty, &field.storage) {
        (
            Type::Pointer { direction: Direction::In, target: Type::String { .. }, .. },
            Storage::Register(register),
        ) => Some(*register),
        _ => None,
    })
}

/// Fills the maps `syscalls` and `pids_filtered`, if the script declares them as perf had them.
pub fn instruct(script: &Script, selection: &Selection, left_out: &[u32]) -> Result<()> {
    if let Some(map) = script.map("pids_filtered").map(|map| &map.handle) {
        ensure!(
            map.map_type().is_hash_map() && !map.map_type().is_percpu() && map.key_size() == 4,
            "the map `pids_filtered` must be a hash with pid_t keys, as pid_filter() declares it"
        );
        let mut member = vec![0; map.value_size() as usize];
        member[0] = 1;
        for pid in left_out {
            (map.update(pid.as_bytes(), &member, MapFlags::ANY))
                .context("the map `pids_filtered` is too small")?;
        }
    }
    let Some(map) = script.map("syscalls").map(|map| &map.handle) else { return Ok(()) };
    // struct { bool enabled; u16 string_args_len[6]; }, or in older scripts the bool alone.
    let is_perfs = matches!(map.map_type(), MapType::Array | MapType::Hash)
        && (map.key_size(), matches!(map.value_size(), 1 | 14)) == (4, true);
    if !is_perfs {
        ensure!(
            !script.augments(),
            "the map `syscalls` must be an array with int keys, and values of \
             struct {{ bool enabled; u16 string_args_len[6]; }}"
        );
        return Ok(());
    }
    let abi = Abi::HOST[0];
    for number in 0..map.max_entries().min(CALLS_PER_ABI as u32) {
        if selection.contains(abi, number.into()) {
            let mut words = [1_u16, 0, 0, 0, 0, 0, 0];
            for register in abi.table().call(number.into()).into_iter().flat_map(string_arguments) {
                words[1 + register] = PATH_MAX as u16;
            }
            let value = &words.as_bytes()[..map.value_size() as usize];
            map.update(number.as_bytes(), value, MapFlags::ANY)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_belongs_to_one_script_and_the_specific_one_first() {
        let claim = |script, hook, end, number| Claim { script, hook, end, number };
        let claims = Claims(vec![
            claim(0, 1, End::Entry, None),
            claim(0, 2, End::Exit, None),
            claim(1, 3, End::Entry, Some(83)),
            claim(2, 4, End::Entry, None),
        ]);
        assert_eq!(claims.owners(Abi::X86_64, 83), [3, 0]);
        assert_eq!(claims.owners(Abi::X86_64, 84), [1, 2]);
        assert_eq!(claims.owners(Abi::I386, 83), [1, 2]);
        assert_eq!(claims.overruled().collect::<Vec<_>>(), [4]);
    }
}
