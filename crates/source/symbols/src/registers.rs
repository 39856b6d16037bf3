//! What unwinding starts from: a thread's registers and its stack.

use std::cell::Cell;

/// The instruction set of the unwound process, which need not be this machine's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    X86_64,
    Aarch64,
}

/// Registers are numbered as in DWARF.
impl Arch {
    /// This machine's.
    pub const HOST: Arch = if cfg!(target_arch = "aarch64") { Arch::Aarch64 } else { Arch::X86_64 };

    /// The bits of `sample_regs_user` for all that unwinding can use.
    pub fn perf_mask(self) -> u64 {
        match self {
            Self::X86_64 => 0xff01ff,
            Self::Aarch64 => (1 << 33) - 1,
        }
    }

    pub(crate) fn frame_pointer(self) -> u16 {
        match self {
            Self::X86_64 => 6,
            Self::Aarch64 => 29,
        }
    }

    pub(crate) fn stack_pointer(self) -> u16 {
        match self {
            Self::X86_64 => 7,
            Self::Aarch64 => 31,
        }
    }

    pub(crate) fn program_counter(self) -> u16 {
        match self {
            Self::X86_64 => 16,
            Self::Aarch64 => 32,
        }
    }

    /// The register that has this bit in `perf_event_attr.sample_regs_user`.
    fn of_perf_bit(self, bit: u16) -> Option<u16> {
        match (self, bit) {
            // ax, bx, cx, dx, si, di, bp, sp, ip
            (Self::X86_64, 0..9) => Some([0, 3, 2, 1, 4, 5, 6, 7, 16][usize::from(bit)]),
            (Self::X86_64, 16..24) => Some(bit - 8),
            (Self::Aarch64, 0..33) => Some(bit),
            _ => None,
        }
    }

    /// A return address without its pointer-authentication code.
    pub(crate) fn code_address(self, address: u64) -> u64 {
        match self {
            Self::X86_64 => address,
            Self::Aarch64 => address & ((1 << 48) - 1),
        }
    }
}

/// A thread's user-mode registers, some of which may be unknown.
#[derive(Clone, Copy, Debug)]
pub struct Registers {
    pub(crate) arch: Arch,
    pub(crate) values: [u64; 33],
    pub(crate) known: u64,
}

impl Registers {
    /// From a perf sample: one value for each bit of `mask`, lowest first.
    pub fn from_perf(arch: Arch, mask: u64, values: impl IntoIterator<Item = u64>) -> Self {
        let mut registers = Self { arch, values: [0; 33], known: 0 };
        for (bit, value) in (0..64).filter(|bit| mask >> bit & 1 == 1).zip(values) {
            if let Some(register) = arch.of_perf_bit(bit) {
                registers.set(register, Some(value));
            }
        }
        registers
    }

    /// From the words of this machine's `pt_regs`, which ptrace's registers begin with too.
    pub fn from_kernel(words: impl IntoIterator<Item = u64>) -> Option<Self> {
        if cfg!(target_arch = "aarch64") {
            let registers = Self::from_perf(Arch::Aarch64, Arch::Aarch64.perf_mask(), words);
            return Some(registers).filter(|it| it.known != 0);
        }
        let mut words = words.into_iter();
        let saved: [Option<u64>; 20] = std::array::from_fn(|_| words.next());
        // Where ax, bx, cx, dx, si, di, bp, sp, ip and r8 to r15 are, in the order of perf's mask.
        let places = [10, 5, 11, 12, 13, 14, 4, 19, 16, 9, 8, 7, 6, 3, 2, 1, 0];
        let values = places.into_iter().filter_map(|place| saved[place]);
        saved[19].map(|_| Self::from_perf(Arch::X86_64, Arch::X86_64.perf_mask(), values))
    }

    pub fn stack_pointer(&self) -> Option<u64> {
        self.get(self.arch.stack_pointer())
    }

    pub(crate) fn get(&self, register: u16) -> Option<u64> {
        let value = self.values.get(usize::from(register))?;
        (self.known >> register & 1 == 1).then_some(*value)
    }

    pub(crate) fn set(&mut self, register: u16, value: Option<u64>) {
        if let Some(slot) = self.values.get_mut(usize::from(register)) {
            *slot = value.unwrap_or(0);
            self.known = self.known & !(1 << register) | u64::from(value.is_some()) << register;
        }
    }
}

/// A copy of stack memory.
pub(crate) struct Memory<'a> {
    pub start: u64,
    pub bytes: &'a [u8],
    pub was_exceeded: Cell<bool>,
}

impl Memory<'_> {
    pub fn word(&self, address: u64) -> Option<u64> {
        let offset = usize::try_from(address.checked_sub(self.start)?).ok()?;
        let word = self.bytes.get(offset..).and_then(|rest| rest.first_chunk());
        self.was_exceeded.set(self.was_exceeded.get() || word.is_none());
        word.map(|word| u64::from_le_bytes(*word))
    }
}
