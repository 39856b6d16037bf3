//! Go's own table of functions, `.gopclntab`, which stripping leaves in. It has their names, lines
//! and frame sizes. The layout is that of `runtime/symtab.go`, from Go 1.18 on.

use std::sync::Arc;

use sysbeam_stream::until_nul;

use crate::cfi::Section;
use crate::lines::{Memo, SourceFrame};
use crate::table::Entry;

const MAGIC_OF_1_18: u32 = 0xffff_fff0;
const MAGIC_OF_1_20: u32 = 0xffff_fff1;
/// The flags of a function.
const IS_OUTERMOST: u8 = 1;
const SWITCHES_STACKS: u8 = 2;
/// Which of a function's tables by address, and which of its data, are about inlined calls.
const INLINED_BY_ADDRESS: usize = 2;
const INLINED_CALLS: usize = 3;
const INJECTED: [&str; 2] = ["runtime.sigpanic", "runtime.asyncPreempt"];
const MOST_INLINED: usize = 64;
/// In the runtime's `moduledata`.
const MODULE_TEXT: usize = 176;

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn u64_at(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn take_varint(bytes: &mut &[u8]) -> Option<u32> {
    let length = bytes.iter().take(5).position(|byte| byte & 0x80 == 0)? + 1;
    let groups = bytes.split_off(..length)?.iter().rev();
    Some(groups.fold(0, |number, byte| number << 7 | u32::from(byte & 0x7f)))
}

pub(crate) struct GoTable {
    bytes: Vec<u8>,
    is_before_1_20: bool,
    instruction_size: u64,
    text: u64,
    count: usize,
    /// Where these parts begin in `bytes`.
    names: usize,
    units: usize,
    files: usize,
    values: usize,
    functions: usize,
    /// The data that functions refer to, such as their inlined calls. Empty if it was not found.
    function_data: Vec<u8>,
    found: Memo<Arc<[SourceFrame]>>,
}

/// How to get from a function to its caller.
pub(crate) enum GoFrame {
    Outermost,
    /// So many bytes lie between the stack pointer and the return address.
    Sized(u32),
    /// The same for a function that the runtime has called from a signal, at the interrupted address.
    Injected(u32),
    Unknown,
}

/// A `_func`, with all that follows it.
struct Function<'a> {
    start: u64,
    end: u64,
    fields: &'a [u8],
}

impl GoTable {
    /// `variables` hold the runtime's `moduledata`. `read_from` gives the rest of a section from an address.
    pub fn new(
        table: Section,
        variables: &[u8],
        read_from: impl Fn(u64) -> Option<Vec<u8>>,
    ) -> Option<GoTable> {
        let bytes = table.bytes;
        let magic = u32_at(&bytes, 0).filter(|it| [MAGIC_OF_1_18, MAGIC_OF_1_20].contains(it))?;
        let [instruction_size, 8] = *bytes.get(6..)?.first_chunk()? else { return None };
        let word = |index: usize| u64_at(&bytes, 8 * index);
        let part = |index| Some(word(index)? as usize).filter(|at| *at <= bytes.len());
        // It begins with the addresses of the table, and of the names in it.
        let start = [table.address, table.address.wrapping_add(word(4)?)].map(u64::to_le_bytes);
        let module = memchr::memmem::find(variables, start.as_flattened());
        let of_module = |field: usize| u64_at(variables, module? + field).filter(|it| *it != 0);
        let is_before_1_20 = magic == MAGIC_OF_1_18;
        let function_data = of_module(if is_before_1_20 { 304 } else { 320 }).and_then(read_from);
        Some(GoTable {
            is_before_1_20,
            instruction_size: instruction_size.into(),
            text: of_module(MODULE_TEXT).or(word(3).filter(|it| *it != 0))?,
            count: part(1)?,
            names: part(4)?,
            units: part(5)?,
            files: part(6)?,
            values: part(7)?,
            functions: part(8)?,
            function_data: function_data.unwrap_or_default(),
            found: Memo::default(),
            bytes,
        })
    }

    fn start_of(&self, index: usize) -> Option<u64> {
        self.text.checked_add(u32_at(&self.bytes, self.functions + 8 * index)?.into())
    }

    fn function(&self, index: usize) -> Option<Function<'_>> {
        let at = self.functions + u32_at(&self.bytes, self.functions + 8 * index + 4)? as usize;
        let (start, end) = (self.start_of(index)?, self.start_of(index + 1)?);
        Some(Function { start, end, fields: self.bytes.get(at..)? })
    }

    fn function_at(&self, address: u64) -> Option<Function<'_>> {
        let rows = self.bytes[self.functions..].as_chunks::<8>().0.get(..self.count)?;
        let offset = u32::try_from(address.checked_sub(self.text)?).ok()?;
        let after = rows.partition_point(|row| u32_at(row, 0) <= Some(offset));
        self.function(after.checked_sub(1)?).filter(|function| address < function.end)
    }

    fn text_at(&self, part: usize, offset: u32) -> Option<String> {
        let text = until_nul(self.bytes.get(part + offset as usize..)?);
        Some(String::from_utf8_lossy(text).into())
    }

    /// The value at an address, of the table that the function's field at `field` points to.
    fn value(&self, function: &Function, field: usize, address: u64) -> Option<u32> {
        let table = u32_at(function.fields, field).filter(|it| *it != 0)?;
        let mut steps = self.bytes.get(self.values + table as usize..)?;
        let (mut value, mut end) = (-1_i32, function.start);
        while end <= address {
            let change = take_varint(&mut steps).filter(|it| *it != 0 || end == function.start)?;
            value = value.wrapping_add((change >> 1) as i32 ^ -((change & 1) as i32));
            end = end.checked_add(u64::from(take_varint(&mut steps)?) * self.instruction_size)?;
        }
        value.try_into().ok()
    }

    /// The size of a `_func`, which ends with its flags, a spare byte and its count of data.
    fn fixed_size(&self) -> usize {
        if self.is_before_1_20 { 40 } else { 44 }
    }

    pub fn symbols(&self) -> impl Iterator<Item = Entry> {
        (0..self.count).map_while(|index| {
            let function = self.function(index)?;
            let name = self.text_at(self.names, u32_at(function.fields, 4)?)?;
            Some(Entry::new(function.start, function.end, 0, &name))
        })
    }

    /// None if the address is not in Go's code.
    pub fn frame(&self, address: u64) -> Option<GoFrame> {
        let function = self.function_at(address)?;
        Some(match *function.fields.get(self.fixed_size() - 3)? {
            flags if flags & IS_OUTERMOST != 0 => GoFrame::Outermost,
            flags if flags & SWITCHES_STACKS != 0 => GoFrame::Unknown,
            _ if INJECTED.contains(&&*self.text_at(self.names, u32_at(function.fields, 4)?)?) => {
                self.value(&function, 16, address).map_or(GoFrame::Unknown, GoFrame::Injected)
            }
            _ => self.value(&function, 16, address).map_or(GoFrame::Unknown, GoFrame::Sized),
        })
    }

    /// Innermost first. None if the address is not in Go's code.
    pub fn sources(&self, address: u64) -> Option<Arc<[SourceFrame]>> {
        let function = self.function_at(address)?;
        Some(
            self.found.get(address, || self.look_up(&function, address).unwrap_or_default().into()),
        )
    }

    /// None too if an inlined call cannot be named, since its line would seem to be the caller's.
    fn look_up(&self, function: &Function, mut address: u64) -> Option<Vec<SourceFrame>> {
        let (fixed, tables) = (self.fixed_size(), u32_at(function.fields, 28)? as usize);
        let mut found = Vec::new();
        while found.len() < MOST_INLINED {
            let file =
                u32_at(function.fields, 32)?.checked_add(self.value(function, 20, address)?)?;
            let file =
                self.text_at(self.files, u32_at(&self.bytes, self.units + 4 * file as usize)?)?;
            let mut frame =
                SourceFrame { file, line: self.value(function, 24, address)?, function: "".into() };
            let inlined = self.value(function, fixed + 4 * INLINED_BY_ADDRESS, address);
            let Some(index) = inlined.filter(|_| tables > INLINED_BY_ADDRESS) else {
                found.push(frame);
                return Some(found);
            };
            let (size, name) = if self.is_before_1_20 { (20, 12) } else { (16, 4) };
            let calls = u32_at(function.fields, fixed + 4 * (tables + INLINED_CALLS))? as usize;
            let call = self.function_data.get(calls + size * index as usize..)?;
            frame.function = self.text_at(self.names, u32_at(call, name)?)?;
            found.push(frame);
            address = function.start.checked_add(u32_at(call, name + 4)?.into())?;
            if address >= function.end {
                break;
            }
        }
        None
    }
}
