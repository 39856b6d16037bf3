//! The open files that a call works on, for statistics by file.

use crate::{Call, Format, Storage, Type};

/// Where a call has a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileSource {
    Register(usize),
    Result,
}

/// Which way data moves through a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Read,
    Written,
}

/// What a call's second argument points to, where that is its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataShape {
    Bytes,
    /// `iovec`s.
    Vector,
    /// A `msghdr`.
    Message,
    /// `mmsghdr`s.
    Messages,
}

/// What the marks `reads`, `writes` and `uncounted` say.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    /// For each of [`Call::files`].
    pub flows: [Option<Flow>; 2],
    pub shape: Option<DataShape>,
    /// The result is not to be taken for bytes of a file.
    pub is_uncounted: bool,
}

impl Call {
    /// For each of [`Call::files`], whether the result counts its bytes.
    pub fn flows(&self) -> [Option<Flow>; 2] {
        if self.traffic.is_uncounted { [None; 2] } else { self.traffic.flows }
    }

    /// The first descriptor that it takes, or else the one that it returns; two if it copies.
    pub fn files(&self) -> [Option<FileSource>; 2] {
        let is_descriptor = |ty: &Type| matches!(ty, Type::Int(_, Format::Descriptor));
        let mut taken = self.arguments.fields.iter().filter_map(|field| match field.storage {
            Storage::Register(index) if is_descriptor(field.ty) => {
                Some(FileSource::Register(index))
            }
            _ => None,
        });
        let first = taken.next().or(is_descriptor(self.result).then_some(FileSource::Result));
        [first, taken.next().filter(|_| self.flows()[1].is_some())]
    }
}
