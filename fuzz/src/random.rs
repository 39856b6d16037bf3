//! Numbers that are the same in every run.

/// Where the traced program's memory lies in made-up calls.
pub const MEMORY: u64 = 0x10000;

/// xorshift.
pub struct Random(u64);

impl Default for Random {
    fn default() -> Random {
        Random(0x5eed)
    }
}

impl Random {
    fn next(&mut self) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() >> 8) as usize % bound
    }

    /// Mostly values that lead somewhere: pointers, small lengths, extremes and `cases`.
    pub fn word(&mut self, cases: &[u64]) -> u64 {
        match self.below(10) {
            0..=2 => MEMORY + 8 * self.below(64) as u64,
            3 | 4 if !cases.is_empty() => cases[self.below(cases.len())],
            3..=5 => self.below(200) as u64,
            6 => self.below(40) as u64 | (self.below(40) as u64) << 32,
            7 => [0, u64::MAX, i64::MAX as u64, 1 << 63, u32::MAX.into(), 1 << 31][self.below(6)],
            _ => self.next(),
        }
    }
}
