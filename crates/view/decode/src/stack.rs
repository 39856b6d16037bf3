//! Addresses with the names that the source found for them.

use sysbeam_stream::Payloads;
use sysbeam_stream::layout::{
    self, CUT_AT_END_OF_COPY, CUT_AT_LIMIT, CUT_AT_LOST_MAPPING, PAYLOAD_FRAME, PAYLOAD_SOURCE,
    PAYLOAD_STACK_CUT, Payload, SOURCE_IS_INLINED, SOURCE_IS_PYTHON,
};
use zerocopy::FromBytes;

/// An address, and what is there. The names are any bytes, and empty if unknown.
#[derive(Clone, Copy, Debug, Default)]
pub struct NamedAddress<'a> {
    pub address: u64,
    pub symbol: &'a [u8],
    pub symbol_offset: u64,
    /// A file's path, or a name such as `[kernel.kallsyms]` or `//anon`.
    pub module: &'a [u8],
    /// The offset in the file; the address where there is no file.
    pub module_offset: u64,
    /// A frame's source file, and its line or 0.
    pub file: &'a [u8],
    pub line: u32,
    /// It is part of the next frame's code, and has no `symbol_offset`.
    pub is_inlined: bool,
    /// It is a function of Python's, which has no module.
    pub is_python: bool,
}

impl<'a> NamedAddress<'a> {
    /// The places among `payloads` that are of this kind.
    pub(crate) fn all(payloads: Payloads<'a>, kind: u16) -> impl Iterator<Item = NamedAddress<'a>> {
        payloads.filter(move |(head, _)| head.kind == kind).filter_map(NamedAddress::parse)
    }

    fn parse((head, body): (Payload, &'a [u8])) -> Option<NamedAddress<'a>> {
        let (fixed, names) = layout::Place::read_from_prefix(body).ok()?;
        let (symbol, module) = names.split_at_checked(fixed.symbol_size as usize)?;
        let layout::Place { symbol_offset, module_offset, .. } = fixed;
        Some(NamedAddress {
            address: head.key,
            symbol,
            symbol_offset,
            module,
            module_offset,
            ..Self::default()
        })
    }
}

/// Why a stack lacks its outer frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackCut {
    /// No more were asked for.
    AtLimit,
    /// They lay beyond the memory that was copied.
    AtEndOfCopy,
    /// What the process had mapped at the last frame, or at its caller, may have been missed.
    AtLostMapping,
    /// Nothing says where the last frame's caller is.
    AtUnknownCaller,
}

/// The functions under way at a call or an event. Empty unless stacks were asked for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stack<'a>(pub(crate) Payloads<'a>);

impl<'a> Stack<'a> {
    /// Innermost first.
    pub fn frames(self) -> impl Iterator<Item = NamedAddress<'a>> {
        let mut payloads = self.0.peekable();
        std::iter::from_fn(move || {
            let mut frame = NamedAddress::parse(payloads.find(|it| it.0.kind == PAYLOAD_FRAME)?)?;
            if let Some((head, file)) = payloads.next_if(|it| it.0.kind == PAYLOAD_SOURCE) {
                (frame.file, frame.line) = (file, head.key as u32);
                frame.is_inlined = head.flags & SOURCE_IS_INLINED != 0;
                frame.is_python = head.flags & SOURCE_IS_PYTHON != 0;
            }
            Some(frame)
        })
    }

    pub fn is_empty(self) -> bool {
        self.0.0.is_empty()
    }

    /// Whether it has so many frames, or is cut and so may have had them.
    pub(crate) fn may_reach(self, depth: usize) -> bool {
        self.frames().count() >= depth
            || self.cut().is_some_and(|cut| cut != StackCut::AtUnknownCaller)
    }

    /// Whether there are known to be more frames.
    pub fn cut(mut self) -> Option<StackCut> {
        let (head, _) = self.0.find(|(head, _)| head.kind == PAYLOAD_STACK_CUT)?;
        Some(match head.key {
            CUT_AT_LIMIT => StackCut::AtLimit,
            CUT_AT_LOST_MAPPING => StackCut::AtLostMapping,
            CUT_AT_END_OF_COPY => StackCut::AtEndOfCopy,
            _ => StackCut::AtUnknownCaller,
        })
    }
}
