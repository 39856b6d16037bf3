//! The registers and memory of one call, in which each bit is decided once.

use sysbeam_abi::Int;

/// As in `puppet.c`: every second page from here on is readable.
const ARENA: u64 = 0x1000_0000;
pub const PAGE: u64 = 4096;
const SLOTS: usize = 64;
pub const UNMAPPED: u64 = ARENA + PAGE;
/// The arguments and the result are words at this address, which the program never sees.
pub const REGISTERS: u64 = ARENA - 2 * PAGE;
pub const RESULT: u64 = REGISTERS + 6 * 8;

#[derive(Clone, Copy, Default)]
struct Byte {
    value: u8,
    decided: u8,
    /// What the kernel would make of it.
    after: Option<u8>,
}

pub struct Memory {
    /// Each page's bytes from its first one that is in use, the registers first.
    slots: Vec<(u64, Vec<Byte>)>,
}

impl Memory {
    pub fn new() -> Memory {
        Memory { slots: vec![(REGISTERS, Vec::new())] }
    }

    /// The start of a page of its own.
    pub fn allocate(&mut self) -> Option<u64> {
        let address = REGISTERS + self.slots.len() as u64 * 2 * PAGE;
        (self.slots.len() <= SLOTS).then(|| self.slots.push((address, Vec::new())))?;
        Some(address)
    }

    fn slot(&mut self, address: u64) -> Option<&mut (u64, Vec<Byte>)> {
        let index = address.checked_sub(REGISTERS)? / (2 * PAGE);
        self.slots.get_mut(index as usize).filter(|_| address % (2 * PAGE) < PAGE)
    }

    fn byte(&mut self, address: u64) -> Option<&mut Byte> {
        let (start, bytes) = self.slot(address)?;
        let offset = address.checked_sub(*start)? as usize;
        bytes.resize(bytes.len().max(offset + 1), Byte::default());
        bytes.get_mut(offset)
    }

    /// Moves what is at `address`, so that only `kept` bytes are readable. Returns the new address.
    pub fn move_to_edge(&mut self, address: u64, kept: u64) -> u64 {
        let Some((start, bytes)) = self.slot(address) else { return address };
        bytes.resize(kept as usize, Byte::default());
        *start += PAGE - kept;
        *start
    }

    fn each_byte(&mut self, address: u64, int: Int, mut visit: impl FnMut(&mut Byte, u32)) {
        for index in 0..int.size {
            let place = if int.big_endian { int.size - 1 - index } else { index };
            if let Some(byte) = self.byte(address.wrapping_add(index.into())) {
                visit(byte, 8 * u32::from(place));
            }
        }
    }

    /// Sets those bits of `mask` that are not decided yet.
    pub fn decide(&mut self, address: u64, int: Int, value: u64, mask: u64) {
        self.each_byte(address, int, |byte, shift| {
            let free = (mask >> shift) as u8 & !byte.decided;
            byte.value |= (value >> shift) as u8 & free;
            byte.decided |= free;
        });
    }

    pub fn overwrite(&mut self, address: u64, int: Int, value: u64) {
        self.each_byte(address, int, |byte, shift| byte.value = (value >> shift) as u8);
    }

    pub fn change_in_call(&mut self, address: u64, int: Int, value: u64) {
        self.each_byte(address, int, |byte, shift| byte.after = Some((value >> shift) as u8));
    }

    pub fn read(&mut self, address: u64, int: Int) -> u64 {
        let mut value = 0;
        self.each_byte(address, int, |byte, shift| value |= u64::from(byte.value) << shift);
        Int { big_endian: false, ..int }.value(value)
    }

    /// Appends the call as `puppet.c` reads it.
    pub fn write_call(mut self, number: u32, script: &mut Vec<u8>) {
        let mut words = vec![number.into()];
        words.extend((0..7).map(|index| self.read(REGISTERS + index * 8, Int::unsigned(8))));
        let used = || self.slots[1..].iter().filter(|(start, _)| start % (2 * PAGE) < PAGE);
        let changed = || used().filter(|(_, bytes)| bytes.iter().any(|it| it.after.is_some()));
        words.extend([used().count() as u64, changed().count() as u64]);
        script.extend(words.into_iter().flat_map(u64::to_le_bytes));
        let patches = used().map(|it| (it, false)).chain(changed().map(|it| (it, true)));
        for ((start, bytes), is_after) in patches {
            script.extend([*start, bytes.len() as u64].into_iter().flat_map(u64::to_le_bytes));
            script.extend(bytes.iter().map(|it| it.after.filter(|_| is_after).unwrap_or(it.value)));
            script.resize(script.len().next_multiple_of(8), 0);
        }
    }
}
