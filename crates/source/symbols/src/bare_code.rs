//! x86-64 code without call frame information, as musl's is. Its frames are found by following
//! the instructions to the function's return, and noting what they do to the stack.

use std::collections::VecDeque;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use rustc_hash::FxHashSet;

use crate::cfi::{Row, Section};

const MOST_INSTRUCTIONS: usize = 2000;
/// Those that a callee must preserve, with their numbers in DWARF.
const PRESERVED: [(Register, u16); 6] = [
    (Register::RBX, 3),
    (Register::RBP, 6),
    (Register::R12, 12),
    (Register::R13, 13),
    (Register::R14, 14),
    (Register::R15, 15),
];

/// The stretches of a file's code that no rules cover.
#[derive(Default)]
pub(crate) struct BareCode(pub Vec<Section>);

/// One way through the code.
#[derive(Clone, Default)]
struct Way {
    address: u64,
    /// How far the stack pointer has risen.
    height: i64,
    /// The registers that were popped, and from which height.
    restored: Vec<(u16, i64)>,
}

impl BareCode {
    fn decode(&self, address: u64) -> Option<Instruction> {
        let stretch = self.0[..self.0.partition_point(|it| it.address <= address)].last()?;
        let bytes = stretch.bytes.get((address - stretch.address) as usize..)?;
        let instruction = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
        (!instruction.is_invalid()).then_some(instruction)
    }

    /// The rules for a frame that goes on at `address`. None also if it has a frame pointer.
    pub fn row(&self, address: u64, is_caller: bool) -> Option<Row> {
        let mut ways = VecDeque::from([Way { address, ..Way::default() }]);
        let mut seen = FxHashSet::default();
        while let Some(mut way) = ways.pop_front().filter(|_| seen.len() < MOST_INSTRUCTIONS) {
            let Some(next) = self.decode(way.address).filter(|_| seen.insert(way.address)) else {
                continue;
            };
            way.address = next.next_ip();
            let is_direct = next.op0_kind() == OpKind::NearBranch64;
            let sets_stack = next.op0_register() == Register::RSP;
            match next.mnemonic() {
                Mnemonic::Ret => {
                    // At a call the stack is aligned. If it is not, the callee never returns, and
                    // this was the next function's code.
                    let size = way.height + 8;
                    let saved = way.restored.iter().map(|&(register, at)| (register, at - size));
                    return (size > 0 && (!is_caller || size % 16 == 0))
                        .then(|| Row::of_fixed_frame(size, saved));
                }
                // It may not return either, so other ways are tried first.
                Mnemonic::Call => {
                    ways.push_back(way);
                    continue;
                }
                Mnemonic::Jmp if is_direct => way.address = next.near_branch_target(),
                Mnemonic::Jmp | Mnemonic::Hlt | Mnemonic::Ud2 | Mnemonic::Int3 => continue,
                _ if is_direct => {
                    ways.push_front(Way { address: next.near_branch_target(), ..way.clone() })
                }
                Mnemonic::Push => way.height -= 8,
                Mnemonic::Pop if !sets_stack => {
                    let number = PRESERVED.iter().find(|it| it.0 == next.op0_register());
                    way.restored
                        .extend(number.filter(|_| way.height >= 0).map(|it| (it.1, way.height)));
                    way.height += 8;
                }
                Mnemonic::Add if sets_stack => way.height += next.try_immediate(1).ok()? as i64,
                Mnemonic::Sub if sets_stack => way.height -= next.try_immediate(1).ok()? as i64,
                Mnemonic::Leave => return None,
                _ if sets_stack => return None,
                _ => {}
            }
            ways.push_front(way);
        }
        None
    }
}
