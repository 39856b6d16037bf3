//! Tests, without loading anything, that the programs leave room on the stack of Linux 6.1's verifier.

use libbpf_rs::libbpf_sys::*;
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex, SymbolKind};
use rustc_hash::FxHashMap;

/// The verifier allows a chain of calls 512 bytes and 8 frames, and rounds each frame up to 32 bytes.
const MOST_BYTES: usize = 512 - 96;
const MOST_FRAMES: usize = 8;
const FRAME_POINTER: u8 = 10;

/// A section, and an offset in it.
type Address = (SectionIndex, u64);

struct Function {
    name: String,
    frame: usize,
    callees: Vec<Address>,
}

fn functions(file: &object::File) -> FxHashMap<Address, Function> {
    let read = |symbol: object::Symbol| {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let code = section.data_range(symbol.address(), symbol.size()).ok()??;
        let targets: FxHashMap<_, _> = section.relocations().collect();
        let (mut frame, mut callees, mut copy_of_frame) = (0, Vec::new(), None);
        for (at, word) in (symbol.address()..).step_by(8).zip(code.as_chunks::<8>().0) {
            let (code, to, from) = (u32::from(word[0]), word[1] & 15, word[1] >> 4);
            let offset = i16::from_le_bytes([word[2], word[3]]);
            let value = i64::from(i32::from_le_bytes([word[4], word[5], word[6], word[7]]));
            let target = targets.get(&at).and_then(|relocation| match relocation.target() {
                RelocationTarget::Symbol(index) => file.symbol_by_index(index).ok(),
                _ => None,
            });
            let target = target.and_then(|it| Some((it.section_index()?, it.address())));
            if code == BPF_JMP | BPF_CALL && u32::from(from) == BPF_PSEUDO_CALL {
                let (section, start) = target.unwrap_or((section.index(), at));
                callees.push((section, start.wrapping_add_signed(8 * (value + 1))));
            } else if let Some((section, start)) = target {
                // A callback, unless it is data.
                callees.push((section, start.wrapping_add_signed(value)));
            } else if code == BPF_ALU64 | BPF_MOV | BPF_X && from == FRAME_POINTER {
                copy_of_frame = Some(to);
            } else if code == BPF_ALU64 | BPF_ADD && copy_of_frame.take_if(|it| *it == to).is_some()
            {
                frame = frame.max(-value);
            } else if to == FRAME_POINTER || from == FRAME_POINTER {
                frame = frame.max(-i64::from(offset));
            }
        }
        let frame = (frame.max(1) as usize).next_multiple_of(32);
        let function = Function { name: symbol.name().ok()?.into(), frame, callees };
        Some(((section.index(), symbol.address()), function))
    };
    file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text).filter_map(read).collect()
}

/// The chain of calls from `first` that has the greatest `cost`.
fn worst_chain<'a>(
    all: &'a FxHashMap<Address, Function>,
    first: &'a Function,
    cost: fn(&Function) -> usize,
) -> Vec<&'a Function> {
    let chains = first.callees.iter().filter_map(|at| Some(worst_chain(all, all.get(at)?, cost)));
    let worst = chains.max_by_key(|chain| chain.iter().copied().map(cost).sum::<usize>());
    [vec![first], worst.unwrap_or_default()].concat()
}

#[test]
fn the_deepest_chain_leaves_room_for_three_more_frames() {
    let all = functions(&object::File::parse(super::binding::FULL).unwrap());
    type Cost = fn(&Function) -> usize;
    let limits: [(Cost, usize); 2] = [(|it| it.frame, MOST_BYTES), (|_| 1, MOST_FRAMES)];
    let mut excesses = Vec::new();
    for program in all.values().filter(|it| it.name.starts_with("sysbeam_")) {
        for (cost, most) in limits {
            let chain = worst_chain(&all, program, cost);
            if chain.iter().copied().map(cost).sum::<usize>() > most {
                excesses.push(Vec::from_iter(chain.iter().map(|it| (&it.name, it.frame))));
            }
        }
    }
    assert!(all.values().any(|it| worst_chain(&all, it, |_| 1).len() > 4), "no calls were found");
    assert!(excesses.is_empty(), "{excesses:?}");
}
