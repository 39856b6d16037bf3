//! BPF instructions (RFC 9669), in the syntax of the verifier's log.

const LOAD_WIDE: u8 = 0x18;
/// The source of a call to a function of the same program.
const LOCAL_CALL: u8 = 1;

#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction {
    pub code: u8,
    target: u8,
    source: u8,
    offset: i16,
    immediate: i32,
}

pub(super) fn parse(bytes: &[u8], big_endian: bool) -> Vec<Instruction> {
    let parse = |&[code, registers, a, b, c, d, e, f]: &[u8; 8]| {
        let (low, high) = (registers & 15, registers >> 4);
        let (target, source, offset, immediate) = match big_endian {
            false => (low, high, i16::from_le_bytes([a, b]), i32::from_le_bytes([c, d, e, f])),
            true => (high, low, i16::from_be_bytes([a, b]), i32::from_be_bytes([c, d, e, f])),
        };
        Instruction { code, target, source, offset, immediate }
    };
    bytes.as_chunks().0.iter().map(parse).collect()
}

impl Instruction {
    pub fn slots(&self) -> usize {
        if self.code == LOAD_WIDE { 2 } else { 1 }
    }

    /// `None` for an encoding that is not known.
    pub fn text<'a>(
        &self,
        next: Option<&Instruction>,
        helper: impl Fn(i32) -> Option<&'a str>,
    ) -> Option<String> {
        match self.code & 7 {
            0 => self.load_special(next),
            1..=3 => self.memory(),
            4 => self.arithmetic('w'),
            5 => self.jump('r', helper),
            6 => self.jump('w', helper),
            _ => self.arithmetic('r'),
        }
    }

    fn uses_register(&self) -> bool {
        self.code & 8 != 0
    }

    fn bits(&self) -> u8 {
        [32, 16, 8, 64][usize::from(self.code >> 3 & 3)]
    }

    fn arithmetic(&self, width: char) -> Option<String> {
        let Instruction { target, source, offset, immediate, .. } = *self;
        let operand =
            if self.uses_register() { format!("{width}{source}") } else { immediate.to_string() };
        let operator = match (self.code >> 4, offset) {
            (8, _) => return Some(format!("{width}{target} = -{width}{target}")),
            (11, 8 | 16 | 32) => return Some(format!("{width}{target} = (s{offset}){operand}")),
            (11, -1) => return Some(format!("r{target} = &(void __percpu *)(r{source})")),
            (11, 1) => {
                let (to, from) = (immediate as u32 >> 16, immediate as u16);
                return Some(format!("r{target} = addr_space_cast(r{source}, {to}, {from})"));
            }
            (13, _) => {
                let order = if width == 'r' {
                    "bswap"
                } else if self.uses_register() {
                    "be"
                } else {
                    "le"
                };
                return Some(format!("r{target} = {order}{immediate} r{target}"));
            }
            (3, 1) => "s/",
            (9, 1) => "s%",
            (operation, _) => *["+", "-", "*", "/", "|", "&", "<<", ">>", "", "%", "^", "", "s>>"]
                .get(usize::from(operation))?,
        };
        Some(format!("{width}{target} {operator}= {operand}"))
    }

    fn jump<'a>(&self, width: char, helper: impl Fn(i32) -> Option<&'a str>) -> Option<String> {
        let Instruction { target, source, offset, immediate, .. } = *self;
        Some(match self.code >> 4 {
            0 if self.uses_register() => format!("gotox r{target}"),
            0 if width == 'w' => format!("gotol pc{immediate:+}"),
            0 => format!("goto pc{offset:+}"),
            // Once compiled, the distance is in the offset.
            8 if source == LOCAL_CALL && offset != 0 => format!("call pc{offset:+}"),
            8 if source == LOCAL_CALL => format!("call pc{immediate:+}"),
            8 => format!("call {}#{immediate}", helper(immediate).unwrap_or("unknown")),
            9 => "exit".into(),
            14 => format!("may_goto pc{offset:+}"),
            test => {
                let tests =
                    ["", "==", ">", ">=", "&", "!=", "s>", "s>=", "", "", "<", "<=", "s<", "s<="];
                let operand = if self.uses_register() {
                    format!("{width}{source}")
                } else {
                    format!("{immediate:#x}")
                };
                format!(
                    "if {width}{target} {} {operand} goto pc{offset:+}",
                    tests.get(usize::from(test))?
                )
            }
        })
    }

    fn memory(&self) -> Option<String> {
        let Instruction { target, source, offset, immediate, .. } = *self;
        let bits = self.bits();
        let at = |sign: char, register: u8| format!("({sign}{bits} *)(r{register} {offset:+})");
        Some(match (self.code & 7, self.code >> 5) {
            (1, 3) => format!("r{target} = *{}", at('u', source)),
            (1, 4) => format!("r{target} = *{}", at('s', source)),
            (2, 3) => format!("*{} = {immediate}", at('u', target)),
            (2, 6) => "nospec".into(),
            (3, 3) => format!("*{} = r{source}", at('u', target)),
            (3, 6) => {
                let (place, atomic) =
                    (at('u', target), if bits == 64 { "atomic64" } else { "atomic" });
                let (operator, name) = match immediate & !1 {
                    0x00 => ("+", "add"),
                    0x40 => ("|", "or"),
                    0x50 => ("&", "and"),
                    0xa0 => ("^", "xor"),
                    0xe0 => return Some(format!("r{source} = {atomic}_xchg({place}, r{source})")),
                    0xf0 => return Some(format!("r0 = {atomic}_cmpxchg({place}, r0, r{source})")),
                    0x100 => return Some(format!("r{target} = load_acquire({})", at('u', source))),
                    0x110 => return Some(format!("store_release({place}, r{source})")),
                    _ => return None,
                };
                match immediate & 1 {
                    0 => format!("lock *{place} {operator}= r{source}"),
                    _ => format!("r{source} = {atomic}_fetch_{name}({place}, r{source})"),
                }
            }
            _ => return None,
        })
    }

    fn load_special(&self, next: Option<&Instruction>) -> Option<String> {
        let Instruction { target, source, immediate, .. } = *self;
        Some(match self.code >> 5 {
            0 if self.code == LOAD_WIDE => match (source, next?.immediate as u32) {
                (1, _) => format!("r{target} = map[id:{}]", immediate as u32),
                (2, offset) => format!("r{target} = map[id:{}][0]+{offset}", immediate as u32),
                (4, _) => format!("r{target} = subprog[{immediate:+}]"),
                (_, high) => format!(
                    "r{target} = {:#x}",
                    u64::from(high) << 32 | u64::from(immediate as u32)
                ),
            },
            1 => format!("r0 = *(u{} *)skb[{immediate}]", self.bits()),
            2 => format!("r0 = *(u{} *)skb[r{source} + {immediate}]", self.bits()),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_class_reads_as_in_the_verifiers_log() {
        for (word, expected) in [
            (0x0000_0005_0000_01b7_u64, "r1 = 5"),
            (0x0000_0000_0000_210c, "w1 += w2"),
            (0x0000_0000_fff8_a179, "r1 = *(u64 *)(r10 -8)"),
            (0x0000_0000_0000_10db, "lock *(u64 *)(r0 +0) += r1"),
            (0x0000_0001_0003_0155, "if r1 != 0x1 goto pc+3"),
            (0x0000_0009_0000_1118, "r1 = map[id:9]"),
            (0x0000_0010_0000_0085, "call helper#16"),
            (0x0000_0010_0000_03dc, "r3 = be16 r3"),
            (0x0000_0000_0000_0095, "exit"),
        ] {
            let code = parse(&[word.to_le_bytes(), [0; 8]].concat(), false);
            assert_eq!(code[0].text(code.get(1), |_| Some("helper")).unwrap(), expected);
        }
    }
}
