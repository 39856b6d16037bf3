//! Chooses a build of the programs, and writes what is known of this kernel into its code.
//!
//! The verifier takes time for every instruction, even those that are switched off. So the
//! most common traces have lean builds of their own.

use libbpf_rs::libbpf_sys::{
    BPF_ADD, BPF_ALU, BPF_ALU64, BPF_CALL, BPF_JCOND, BPF_JEQ, BPF_JMP, BPF_MOV,
    BPF_PSEUDO_KFUNC_CALL, bpf_insn,
};
use object::{Object, ObjectSection, SectionKind};
use sysbeam_plan::layout::{SIEVE_COUNTS, SIEVE_FILTERS, SIEVE_QUIET};

use super::offsets::KernelLayout;
use super::settings::Settings;
use crate::layout::*;

pub static FULL: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/full.bpf.o"));
static PLAIN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/plain.bpf.o"));
static COUNTING: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/counting.bpf.o"));
static FILTERING: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/filtering.bpf.o"));
static CAUSES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/causes.bpf.o"));
static EXPLAINING: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/explaining.bpf.o"));

const MOVE_32: u32 = BPF_ALU | BPF_MOV;
const MOVE_64: u32 = BPF_ALU64 | BPF_MOV;
const ADD_64: u32 = BPF_ALU64 | BPF_ADD;
const CALL: u32 = BPF_JMP | BPF_CALL;
const JUMP_IF_EQUAL: u8 = (BPF_JMP | BPF_JEQ) as u8;
const MAY_GOTO: u8 = (BPF_JMP | BPF_JCOND) as u8;

/// How the lean builds loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loops {
    Callback,
    /// Faster. Linux 6.9 has the instruction, but only Linux 7's verifier finds an end to these loops.
    MayGoto,
}

fn build_for(settings: &Settings, config: &Config, kernel: &KernelLayout) -> &'static [u8] {
    const QUIET_COUNTS: u32 = SIEVE_COUNTS | SIEVE_QUIET;
    match (settings.sieve.flags(), config.flags & !CONFIG_OF_LEAN_BUILDS) {
        _ if kernel.cast.is_none() => FULL,
        (0, CONFIG_WHY) if settings.events.are_only_rare_stacks() => EXPLAINING,
        _ if !settings.events.is_empty() => FULL,
        (0, 0) => PLAIN,
        (0, CONFIG_WHY) => CAUSES,
        (QUIET_COUNTS, 0) if settings.sieve.only_counts() => COUNTING,
        (SIEVE_FILTERS, more) if more & !CONFIG_OF_FILTERING == 0 => FILTERING,
        _ => FULL,
    }
}

/// Replaces the placeholders of `base.h`. Without the cast, its calls are dead code and get 0.
fn bind_code(code: &mut [u8], kernel: &KernelLayout, loops: Loops) {
    let (cast, word_type) = kernel.cast.unwrap_or_default();
    for instruction in code.as_chunks_mut::<8>().0 {
        if let [JUMP_IF_EQUAL, _, low, high, ref immediate @ ..] = *instruction
            && u32::from_le_bytes(*immediate) == PLACEHOLDER_LOOP
            && loops == Loops::MayGoto
        {
            *instruction = [MAY_GOTO, 0, low, high, 0, 0, 0, 0];
        }
        let [code, registers, 0, 0, immediate @ ..] = instruction else { continue };
        let bound = match (u32::from(*code), u32::from_le_bytes(*immediate)) {
            (CALL, PLACEHOLDER_CAST) => {
                *registers = (BPF_PSEUDO_KFUNC_CALL << 4) as u8;
                Some(cast)
            }
            (MOVE_32 | MOVE_64, PLACEHOLDER_WORD_TYPE) => Some(word_type),
            (MOVE_32 | ADD_64, placeholder @ PLACEHOLDER_OFFSETS..) => {
                kernel.offsets.get((placeholder - PLACEHOLDER_OFFSETS) as usize).copied()
            }
            _ => None,
        };
        *immediate = bound.map_or(*immediate, u32::to_le_bytes);
    }
}

fn bind(build: &[u8], kernel: &KernelLayout, loops: Loops) -> Vec<u8> {
    let mut bound = build.to_vec();
    let file = object::File::parse(build);
    let code =
        file.iter().flat_map(|file| file.sections()).filter(|it| it.kind() == SectionKind::Text);
    for (start, size) in code.filter_map(|section| section.file_range()) {
        bind_code(&mut bound[start as usize..][..size as usize], kernel, loops);
    }
    bound
}

/// Tells one program how it is attached. The same code can be loaded for both kinds of tracepoint.
pub fn bind_kind(program: &mut [bpf_insn], is_classic: bool) {
    for instruction in program {
        if (instruction.code.into(), instruction.imm as u32) == (MOVE_32, PLACEHOLDER_IS_CLASSIC) {
            instruction.imm = is_classic.into();
        }
    }
}

/// The object file for this trace on this kernel.
pub fn object_for(
    settings: &Settings,
    config: &Config,
    kernel: &KernelLayout,
    loops: Loops,
) -> Vec<u8> {
    bind(build_for(settings, config, kernel), kernel, loops)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_placeholder_is_left_in_any_build() {
        let kernel = crate::loader::offsets::read(&[]).unwrap();
        let placeholders = |object: &[u8]| {
            let words = object.as_chunks::<4>().0.iter().map(|word| u32::from_le_bytes(*word));
            // The debug information has the three constants too, but in no instruction's place.
            let immediates = words.clone().zip(words.skip(1)).step_by(2);
            immediates
                .filter(|(head, word)| head >> 16 == 0 && word & !0xfff == PLACEHOLDER_OFFSETS)
                .count()
        };
        for build in [FULL, PLAIN, COUNTING, FILTERING, CAUSES, EXPLAINING] {
            assert!(placeholders(build) > 100);
            assert_eq!(placeholders(&bind(build, &kernel, Loops::Callback)), 0);
        }
    }
}
