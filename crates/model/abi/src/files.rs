//! The open files that a call works on, for statistics by file.

use crate::{Call, Format, Storage, Type};

/// Where a call has a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileSource {
    Register(usize),
    Result,
}

/// What the bytes that a call's result counts are to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Read,
    Written,
}

#[rustfmt::skip]
const READERS: [&str; 9] =
    ["read", "pread64", "readv", "preadv", "preadv2", "recvfrom", "recvmsg", "getdents", "getdents64"];
const WRITERS: [&str; 7] =
    ["write", "pwrite64", "writev", "pwritev", "pwritev2", "sendto", "sendmsg"];

impl Call {
    /// For each of [`Call::files`], whether the result counts its bytes.
    pub fn flows(&self) -> [Option<Flow>; 2] {
        match self.name {
            "sendfile" | "sendfile64" => [Some(Flow::Written), Some(Flow::Read)],
            "splice" | "tee" | "copy_file_range" => [Some(Flow::Read), Some(Flow::Written)],
            "IORING_OP_READ"
            | "IORING_OP_READ_FIXED"
            | "IORING_OP_READ_MULTISHOT"
            | "IORING_OP_READV"
            | "IORING_OP_RECV"
            | "IORING_OP_RECVMSG" => [Some(Flow::Read), None],
            "IORING_OP_WRITE"
            | "IORING_OP_WRITE_FIXED"
            | "IORING_OP_WRITEV"
            | "IORING_OP_SEND"
            | "IORING_OP_SENDMSG"
            | "IORING_OP_SEND_ZC"
            | "IORING_OP_SENDMSG_ZC" => [Some(Flow::Written), None],
            name if READERS.contains(&name) => [Some(Flow::Read), None],
            name if WRITERS.contains(&name) => [Some(Flow::Written), None],
            _ => [None, None],
        }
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
