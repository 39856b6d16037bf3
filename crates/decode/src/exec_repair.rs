//! Fills in what a successful execve's entry could not read, from the new program.
//!
//! The old memory is gone by then, but the kernel has kept the path and the arguments.

use sysbeam_abi::{Field, Int, Length, Storage, Type};

use crate::Invocation;

/// Where strings are put when the pointers to them were not captured. No program has it mapped.
const SPARE_ADDRESS: u64 = 0xffff_f000;

fn register_of(invocation: &Invocation, is_wanted: impl Fn(&Type) -> bool) -> Option<u64> {
    let wanted = |field: &&Field| field.ty.contains(&mut |ty| is_wanted(ty));
    match invocation.call.arguments.shown_fields().find(wanted)?.storage {
        Storage::Register(index) => {
            Some(Int::unsigned(invocation.abi.word_size()).value(invocation.registers[index]))
        }
        _ => None,
    }
}

pub(crate) fn repair(invocation: &mut Invocation, path: &[u8], arguments: Option<&[u8]>) {
    // Given a descriptor and a relative path, the kernel makes up a path of its own.
    if let Some(address) =
        register_of(invocation, |ty| matches!(ty, Type::String { is_path: true, .. }))
        && !(path.starts_with(b"/dev/fd/") && invocation.call.name == "execveat")
    {
        invocation.at_entry.add_memory(address, &[path, b"\0"].concat(), false);
    }
    if let Some(arguments) = arguments
        && let Some(list) = register_of(invocation, |ty| {
            matches!(ty, Type::Array { length: Length::Terminated, .. })
        })
    {
        repair_arguments(invocation, list, arguments);
    }
}

fn repair_arguments(invocation: &mut Invocation, list: u64, arguments: &[u8]) {
    let word = Int::unsigned(invocation.abi.word_size());
    let size = u64::from(word.size);
    let memory = &mut invocation.at_entry;
    let mut slot = list;
    let mut spare = SPARE_ADDRESS;
    for argument in arguments.split_inclusive(|&byte| byte == 0) {
        let address = match word.read(memory.read(slot, size)) {
            Some(0) => return,
            Some(address) => address,
            None => {
                spare = spare.wrapping_sub(argument.len() as u64);
                memory.add_memory(slot, &spare.to_le_bytes()[..size as usize], false);
                spare
            }
        };
        memory.add_memory(address, argument, false);
        slot = slot.wrapping_add(size);
    }
    // A capture that was cut lacks its last NUL, and then the list's end is not known.
    if arguments.ends_with(b"\0") && memory.read(slot, size).is_empty() {
        memory.add_memory(slot, &[0; 8][..size as usize], false);
    }
}
