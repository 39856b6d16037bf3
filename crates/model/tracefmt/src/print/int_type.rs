//! C's integer types and conversions.

use crate::Layout;

/// An integer type. Its values are held sign- or zero-extended in a `u64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct IntType {
    pub bits: u8,
    pub signed: bool,
}

impl IntType {
    pub const INT: IntType = IntType { bits: 32, signed: true };

    pub fn pointer(layout: Layout) -> IntType {
        IntType { bits: if layout.long_size == 4 { 32 } else { 64 }, signed: false }
    }

    /// The type that a declaration such as `unsigned long` or `__u16` names.
    pub fn named(name: &str, layout: Layout) -> Option<IntType> {
        let long = IntType::pointer(layout).bits;
        if name.contains('*') {
            return Some(IntType::pointer(layout));
        }
        let (mut bits, mut signed, mut longs) = (32, true, 0);
        for word in name.split_whitespace() {
            (bits, signed) = match word.trim_start_matches('_') {
                "const" | "volatile" | "signed" | "int" => continue,
                "unsigned" => (bits, false),
                "char" => (8, signed),
                "short" => (16, signed),
                "long" => {
                    longs += 1;
                    (if longs > 1 { 64 } else { long }, signed)
                }
                "u8" | "uint8_t" | "bool" | "Bool" => (8, false),
                "u16" | "uint16_t" | "be16" | "le16" | "umode_t" => (16, false),
                "u32" | "uint32_t" | "be32" | "le32" | "uint" | "gfp_t" | "dev_t" => (32, false),
                "u64" | "uint64_t" | "be64" | "le64" | "sector_t" => (64, false),
                "s8" | "int8_t" => (8, true),
                "s16" | "int16_t" => (16, true),
                "s32" | "int32_t" | "pid_t" => (32, true),
                "s64" | "int64_t" | "loff_t" | "ktime_t" => (64, true),
                "size_t" | "uintptr_t" | "ulong" => (long, false),
                "ssize_t" => (long, true),
                _ => return None,
            };
        }
        Some(IntType { bits, signed })
    }

    /// Converts any value to this type.
    #[inline]
    pub fn wrap(self, value: u64) -> u64 {
        let unused = 64 - u32::from(self.bits);
        if self.signed {
            ((value << unused) as i64 >> unused) as u64
        } else {
            value << unused >> unused
        }
    }

    pub fn promoted(self) -> IntType {
        if self.bits < 32 { IntType::INT } else { self }
    }

    /// The type in which arithmetic on the two is done.
    pub fn common(self, other: IntType) -> IntType {
        let (a, b) = (self.promoted(), other.promoted());
        match a.bits.cmp(&b.bits) {
            std::cmp::Ordering::Less => b,
            std::cmp::Ordering::Greater => a,
            std::cmp::Ordering::Equal => IntType { bits: a.bits, signed: a.signed && b.signed },
        }
    }
}
