//! Source lines and inlined functions, from DWARF.

use std::sync::{Arc, Mutex};

use gimli::{Dwarf, EndianArcSlice, LittleEndian};
use rustc_hash::FxHashMap;

use crate::demangle;

pub(crate) type DebugInfo = Dwarf<EndianArcSlice<LittleEndian>>;

/// One of the functions that an instruction belongs to. All but the last were inlined.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceFrame {
    /// Empty if unknown, as is `file`.
    pub function: String,
    pub file: String,
    /// 0 if unknown.
    pub line: u32,
}

/// Remembers what was found for each address. The same few call sites come up again and again.
pub(crate) struct Memo<T>(Mutex<FxHashMap<u64, T>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Memo(Mutex::default())
    }
}

impl<T: Clone + Default> Memo<T> {
    pub fn get(&self, address: u64, find: impl FnOnce() -> T) -> T {
        let known = self.0.lock();
        known.map(|mut known| known.entry(address).or_insert_with(find).clone()).unwrap_or_default()
    }
}

pub(crate) struct Lines {
    context: Mutex<addr2line::Context<EndianArcSlice<LittleEndian>>>,
    found: Memo<Arc<[SourceFrame]>>,
}

impl Lines {
    pub fn new(info: DebugInfo) -> Option<Lines> {
        let context = addr2line::Context::from_dwarf(info).ok()?.into();
        Some(Lines { context, found: Memo::default() })
    }

    /// Innermost first.
    pub fn at(&self, address: u64) -> Arc<[SourceFrame]> {
        self.found.get(address, || self.look_up(address).unwrap_or_default().into())
    }

    fn look_up(&self, address: u64) -> Option<Vec<SourceFrame>> {
        let context = self.context.lock().ok()?;
        let (mut frames, mut found) = (context.find_frames(address).skip_all_loads().ok()?, vec![]);
        while let Some(frame) = frames.next().ok()? {
            let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
            let (file, line) = frame.location.map(|it| (it.file, it.line)).unwrap_or_default();
            found.push(SourceFrame {
                function: demangle(&name.unwrap_or_default()).into(),
                file: file.unwrap_or_default().into(),
                line: line.unwrap_or(0),
            });
        }
        Some(found)
    }
}
