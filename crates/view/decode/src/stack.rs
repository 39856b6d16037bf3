//! Addresses with the names that the source found for them.

use sysbeam_stream::Payloads;
use sysbeam_stream::layout::{
    self, CUT_AT_LIMIT, CUT_AT_LOST_MAPPING, PAYLOAD_FRAME, PAYLOAD_STACK_CUT, Payload,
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
        Some(NamedAddress { address: head.key, symbol, symbol_offset, module, module_offset })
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
}

/// The functions under way at a call or an event. Empty unless stacks were asked for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stack<'a>(pub(crate) Payloads<'a>);

impl<'a> Stack<'a> {
    /// Innermost first.
    pub fn frames(self) -> impl Iterator<Item = NamedAddress<'a>> {
        NamedAddress::all(self.0, PAYLOAD_FRAME)
    }

    /// Whether it has so many frames, or is cut and so may have had them.
    pub(crate) fn may_reach(self, depth: usize) -> bool {
        self.frames().count() >= depth || self.cut().is_some()
    }

    /// Whether there are known to be more frames.
    pub fn cut(mut self) -> Option<StackCut> {
        let (head, _) = self.0.find(|(head, _)| head.kind == PAYLOAD_STACK_CUT)?;
        Some(match head.key {
            CUT_AT_LIMIT => StackCut::AtLimit,
            CUT_AT_LOST_MAPPING => StackCut::AtLostMapping,
            _ => StackCut::AtEndOfCopy,
        })
    }
}
