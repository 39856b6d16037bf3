//! `report --bpf-dump`: a program's instructions under their source lines.

use std::io::{self, Write};
use std::path::Path;

use sysbeam_perfdata::Features;
use sysbeam_perfdata::features::{BpfProgram, Btf, ProgramArray, SourceLine};
use sysbeam_text::{Result, bail};

use super::{instruction, machine_code};
use crate::kernel::Kernel;
use crate::text::Escaped;

/// Lists the BPF instructions or, where only that was saved (as perf does), the machine code.
pub(crate) fn dump(
    id: u32,
    features: &Features,
    kallsyms: Option<&Path>,
    out: &mut dyn Write,
) -> Result<()> {
    let Some(program) = features.bpf_programs.iter().find(|program| program.id() == id) else {
        bail!("the recording has no BPF program {id}; `sysbeam report --bpf` lists those it has");
    };
    if !program.array(ProgramArray::Instructions).is_empty() {
        Ok(translated(program, features, &Kernel::new(kallsyms)?, out)?)
    } else if !program.array(ProgramArray::JitedCode).is_empty() {
        Ok(compiled(program, features, out)?)
    } else {
        bail!(
            "the instructions of BPF program {id} were not saved: it was gone too soon, or the \
             kernel hid them from the recorder"
        )
    }
}

fn source(line: &SourceLine, btf: Option<&Btf>, out: &mut dyn Write) -> io::Result<()> {
    let Some((file, text)) = btf.and_then(|btf| btf.string(line.file).zip(btf.string(line.text)))
    else {
        return Ok(());
    };
    let file = Escaped(file.rsplit(|byte| *byte == b'/').next().unwrap_or(file));
    let text = String::from_utf8_lossy(text).trim().replace('\t', " ");
    writeln!(out, "; {} @ {file}:{}", Escaped(text), line.number)
}

fn translated(
    program: &BpfProgram,
    features: &Features,
    kernel: &Kernel,
    out: &mut dyn Write,
) -> io::Result<()> {
    let code =
        instruction::parse(program.array(ProgramArray::Instructions), program.is_big_endian());
    let btf = features.btf_of(program);
    // The verifier replaces a helper's number with its distance from this function.
    let base = kernel.address_of("__bpf_call_base", features);
    let helper = |distance: i32| {
        let address = base.filter(|_| distance != 0)?.wrapping_add_signed(distance.into());
        kernel
            .locate(address, features)
            .symbol
            .filter(|(_, offset)| *offset == 0)
            .map(|(name, _)| name)
    };
    let (mut functions, mut lines) = (program.functions().peekable(), program.lines().peekable());
    let mut index = 0;
    while let Some(one) = code.get(index) {
        while let Some((_, id)) = functions.next_if(|(start, _)| *start as usize <= index) {
            if let Some(name) = btf.and_then(|btf| btf.type_name(id)) {
                writeln!(out, "{}:", Escaped(name))?;
            }
        }
        while let Some(line) = lines.next_if(|line| line.instruction as usize <= index) {
            source(&line, btf, out)?;
        }
        let text = one.text(code.get(index + 1), helper);
        writeln!(
            out,
            "{index:4}: ({:02x}) {}",
            one.code,
            Escaped(text.as_deref().unwrap_or("(unknown)"))
        )?;
        index += one.slots();
    }
    Ok(())
}

fn compiled(program: &BpfProgram, features: &Features, out: &mut dyn Write) -> io::Result<()> {
    let (btf, arch) = (features.btf_of(program), features.arch.as_deref().unwrap_or_default());
    let mut rest = program.array(ProgramArray::JitedCode);
    let mut functions = program.symbols(btf);
    if functions.is_empty() {
        functions.push((0, rest.len() as u32, program.name(btf)));
    }
    let mut lines = program.lines().peekable();
    for (start, size, name) in functions {
        let code;
        (code, rest) = rest.split_at(rest.len().min(size as usize));
        writeln!(out, "{}:", Escaped(name))?;
        for (offset, text) in machine_code::disassemble(arch, code) {
            let is_reached = |line: &SourceLine| {
                line.address.is_some_and(|at| at.wrapping_sub(start) <= offset as u64)
            };
            while let Some(line) = lines.next_if(is_reached) {
                source(&line, btf, out)?;
            }
            writeln!(out, "{offset:4x}: {text}")?;
        }
    }
    Ok(())
}
