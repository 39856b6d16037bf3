//! What the kernel's JIT compiler made of a program.

use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter};
use yaxpeax_arch::{Decoder as _, U8Reader};
use yaxpeax_arm::armv8::a64::InstDecoder;

use crate::text::hex;

/// Each instruction's offset and text; on other machines than x86-64 and arm64, bytes in hex.
pub(super) fn disassemble(arch: &str, code: &[u8]) -> Vec<(usize, String)> {
    if arch == "x86_64" {
        let mut formatter = GasFormatter::new();
        formatter.options_mut().set_uppercase_hex(false);
        formatter.options_mut().set_branch_leading_zeros(false);
        let format = |instruction: iced_x86::Instruction| {
            let mut text = String::new();
            formatter.format(&instruction, &mut text);
            (instruction.ip() as usize, text)
        };
        return Decoder::new(64, code, DecoderOptions::NONE).into_iter().map(format).collect();
    }
    let is_arm = matches!(arch, "aarch64" | "arm64");
    let format = |word: &[u8]| {
        let decoded = is_arm.then(|| InstDecoder::default().decode(&mut U8Reader::new(word)).ok());
        decoded.flatten().map_or_else(|| format!(".bytes {}", hex(word)), |it| it.to_string())
    };
    (0..).step_by(4).zip(code.chunks(4).map(format)).collect()
}
