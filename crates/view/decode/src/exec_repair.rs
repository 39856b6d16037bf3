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

/// What execveat was given beside `directory`. Of that and a path that is empty or relative, the
/// kernel makes `/dev/fd/N` or `/dev/fd/N/PATH`.
fn given_path(kernels: &[u8], directory: i32) -> &[u8] {
    match kernels.strip_prefix(format!("/dev/fd/{directory}").as_bytes()) {
        Some([]) => b"",
        Some([b'/', relative @ ..]) => relative,
        _ => kernels,
    }
}

pub(crate) fn repair(invocation: &mut Invocation, path: &[u8], arguments: Option<&[u8]>) {
    if let Some(address) =
        register_of(invocation, |ty| matches!(ty, Type::String { is_path: true, .. }))
    {
        let is_absolute = invocation.at_entry.read(address, 1) == b"/";
        let path = match invocation.call.name {
            "execveat" if !is_absolute => given_path(path, invocation.registers[0] as i32),
            _ => path,
        };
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

#[cfg(test)]
mod tests {
    use super::given_path;

    #[test]
    fn the_kernels_prefix_is_taken_off_only_where_it_names_the_calls_descriptor() {
        assert_eq!(given_path(b"/dev/fd/4", 4), b"");
        assert_eq!(given_path(b"/dev/fd/4/bin/true", 4), b"bin/true");
        assert_eq!(given_path(b"/dev/fd/41", 4), b"/dev/fd/41");
        assert_eq!(given_path(b"/dev/fd/4", -100), b"/dev/fd/4");
        assert_eq!(given_path(b"/bin/true", 4), b"/bin/true");
    }
}
