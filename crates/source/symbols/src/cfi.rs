//! DWARF call frame information: where a function keeps its caller's registers.

use std::ops::Range;
use std::sync::OnceLock;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, Encoding, EndianSlice, EvaluationResult,
    Expression, Format, LittleEndian, Register, RegisterRule, UnwindContext, UnwindExpression,
    UnwindSection, Value, Vendor,
};

use crate::registers::{Memory, Registers};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

pub(crate) struct Section {
    pub address: u64,
    pub bytes: Vec<u8>,
}

/// A file's `.eh_frame` and `.debug_frame`.
#[derive(Default)]
pub(crate) struct CallFrames {
    eh_frame: Option<Indexed>,
    debug_frame: Option<Indexed>,
}

struct Indexed {
    section: Section,
    /// Each function's addresses and its entry's offset, by address.
    functions: OnceLock<Vec<(Range<u64>, usize)>>,
}

/// The rules for one instruction.
pub(crate) struct Row {
    cfa: CfaRule<usize>,
    rules: Vec<(Register, RegisterRule<usize>)>,
    return_address: Register,
    in_eh_frame: bool,
    /// The "caller" was interrupted by a signal, and did not call.
    pub is_signal_frame: bool,
}

impl Row {
    /// For a frame of x86-64 with `size` bytes, its return address included. `saved` has
    /// registers, and their offsets from the frame's end.
    pub fn of_fixed_frame(size: i64, saved: impl Iterator<Item = (u16, i64)>) -> Row {
        let (base, return_address) = (gimli::X86_64::RSP, gimli::X86_64::RA);
        let saved = saved.chain([(return_address.0, -8)]);
        Row {
            cfa: CfaRule::RegisterAndOffset { register: base, offset: size },
            rules: saved.map(|(number, at)| (Register(number), RegisterRule::Offset(at))).collect(),
            return_address,
            in_eh_frame: false,
            is_signal_frame: false,
        }
    }

    /// For the first function of a thread.
    pub fn outermost() -> Row {
        let rules = vec![(gimli::X86_64::RA, RegisterRule::Undefined)];
        Row { rules, ..Row::of_fixed_frame(8, std::iter::empty()) }
    }

    /// Whether the frame is found through this register.
    pub fn is_based_on(&self, base: u16) -> bool {
        matches!(self.cfa, CfaRule::RegisterAndOffset { register, .. } if register.0 == base)
    }

    /// Whether this is the first function of a thread.
    pub fn is_outermost(&self) -> bool {
        self.rules.contains(&(self.return_address, RegisterRule::Undefined))
    }
}

impl CallFrames {
    pub fn new(eh_frame: Option<Section>, debug_frame: Option<Section>) -> Self {
        let indexed = |section| Indexed { section, functions: OnceLock::new() };
        let (eh_frame, debug_frame) = (eh_frame.map(indexed), debug_frame.map(indexed));
        Self { eh_frame, debug_frame }
    }

    /// Takes the `.debug_frame` of a separate debug file.
    pub fn complete_with(&mut self, debug: Self) {
        self.debug_frame = self.debug_frame.take().or(debug.debug_frame);
    }

    pub fn row(&self, address: u64) -> Option<Row> {
        let from_eh_frame = || {
            let indexed = self.eh_frame.as_ref()?;
            let mut section = EhFrame::new(&indexed.section.bytes, LittleEndian);
            // This only lets one more instruction be understood, which x86-64 does not use.
            section.set_vendor(Vendor::AArch64);
            indexed.row(&section, address, true)
        };
        let from_debug_frame = || {
            let indexed = self.debug_frame.as_ref()?;
            let mut section = DebugFrame::new(&indexed.section.bytes, LittleEndian);
            section.set_vendor(Vendor::AArch64);
            indexed.row(&section, address, false)
        };
        from_eh_frame().or_else(from_debug_frame)
    }

    /// The parts of `code` that `.eh_frame` says nothing of.
    pub fn gaps_in(&self, code: Range<u64>) -> Vec<Range<u64>> {
        let functions = self.eh_frame.iter().flat_map(|indexed| {
            indexed.functions(&EhFrame::new(&indexed.section.bytes, LittleEndian))
        });
        let (mut gaps, mut covered) = (Vec::new(), code.start);
        for function in functions.map(|it| it.0.clone()).chain(std::iter::once(code.end..code.end))
        {
            gaps.extend(Some(covered..function.start.min(code.end)).filter(|gap| !gap.is_empty()));
            covered = covered.max(function.end);
        }
        gaps
    }

    /// The caller's registers, as far as they can be known.
    pub fn caller(&self, row: &Row, own: &Registers, memory: &Memory<'_>) -> Option<Registers> {
        let indexed = if row.in_eh_frame { &self.eh_frame } else { &self.debug_frame };
        let section = indexed.as_ref().map_or(&[][..], |it| &it.section.bytes);
        let evaluate = |expression, cfa| evaluate(section, expression, cfa, own, memory);
        let cfa = match &row.cfa {
            CfaRule::RegisterAndOffset { register, offset } => {
                own.get(register.0)?.wrapping_add_signed(*offset)
            }
            CfaRule::Expression(expression) => evaluate(expression, None)?,
        };
        let mut caller = *own;
        caller.set(own.arch.stack_pointer(), Some(cfa));
        for (register, rule) in &row.rules {
            let value = match rule {
                RegisterRule::SameValue => own.get(register.0),
                RegisterRule::Offset(offset) => memory.word(cfa.wrapping_add_signed(*offset)),
                RegisterRule::ValOffset(offset) => Some(cfa.wrapping_add_signed(*offset)),
                RegisterRule::Register(other) => own.get(other.0),
                RegisterRule::Expression(at) => {
                    evaluate(at, Some(cfa)).and_then(|a| memory.word(a))
                }
                RegisterRule::ValExpression(value) => evaluate(value, Some(cfa)),
                RegisterRule::Constant(value) => Some(*value),
                RegisterRule::Undefined | RegisterRule::Architectural => None,
            };
            caller.set(register.0, value);
        }
        caller.set(own.arch.program_counter(), caller.get(row.return_address.0));
        Some(caller)
    }
}

impl Indexed {
    fn bases(&self) -> BaseAddresses {
        BaseAddresses::default().set_eh_frame(self.section.address)
    }

    fn functions<'a, S: UnwindSection<Bytes<'a>>>(&self, section: &S) -> &[(Range<u64>, usize)] {
        self.functions.get_or_init(|| {
            let (mut functions, bases) = (Vec::new(), self.bases());
            let mut entries = section.entries(&bases);
            while let Ok(Some(entry)) = entries.next() {
                if let CieOrFde::Fde(partial) = entry
                    && let Ok(function) = partial.parse(S::cie_from_offset)
                {
                    let addresses = function.initial_address()..function.end_address();
                    functions.push((addresses, function.offset()));
                }
            }
            functions.sort_unstable_by_key(|(addresses, _)| addresses.start);
            functions
        })
    }

    fn row<'a, S>(&self, section: &S, address: u64, in_eh_frame: bool) -> Option<Row>
    where
        S: UnwindSection<Bytes<'a>>,
    {
        let (bases, functions) = (self.bases(), self.functions(section));
        let index = functions.partition_point(|(code, _)| code.start <= address).checked_sub(1)?;
        let offset = functions[index].1.into();
        let function = section.fde_from_offset(&bases, offset, S::cie_from_offset).ok()?;
        let mut context = UnwindContext::new();
        let row = function.unwind_info_for_address(section, &bases, &mut context, address).ok()?;
        Some(Row {
            cfa: row.cfa().clone(),
            rules: row.registers().cloned().collect(),
            return_address: function.cie().return_address_register(),
            in_eh_frame,
            is_signal_frame: function.is_signal_trampoline(),
        })
    }
}

fn evaluate(
    section: &[u8],
    expression: &UnwindExpression<usize>,
    cfa: Option<u64>,
    registers: &Registers,
    memory: &Memory<'_>,
) -> Option<u64> {
    let code = section.get(expression.offset..)?.get(..expression.length)?;
    let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 4 };
    let mut evaluation = Expression(Bytes::new(code, LittleEndian)).evaluation(encoding);
    evaluation.set_max_iterations(256);
    if let Some(cfa) = cfa {
        evaluation.set_initial_value(cfa);
    }
    let mut state = evaluation.evaluate().ok()?;
    loop {
        let next = match state {
            EvaluationResult::Complete => break,
            EvaluationResult::RequiresRegister { register, .. } => {
                evaluation.resume_with_register(Value::Generic(registers.get(register.0)?))
            }
            EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                evaluation.resume_with_memory(Value::Generic(memory.word(address)?))
            }
            _ => return None,
        };
        state = next.ok()?;
    }
    match evaluation.as_result().first()?.location {
        gimli::Location::Address { address } => Some(address),
        _ => None,
    }
}
