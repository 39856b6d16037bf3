//! Every system call, structure and constant, per ABI, as data.
//!
//! The descriptions live in `describe/*.abi` (the language is in `docs/describing-calls.md`)
//! and take their numbers from `generated/`. Capture plans and all output derive from them.

mod call;
mod expr;
mod files;
pub mod names;
mod parse;
mod set;
mod table;
mod types;

pub use call::{
    Call, FIRST_INNER_NUMBER, Group, Groups, INNER_CALLS, Inner, Multiplexing, NAMELESS_REQUEST,
    REQUESTS,
};
pub use expr::{Expr, Operator, text_key};
pub use files::{DataShape, FileSource, Flow, Traffic};
pub use parse::Later;
pub use set::{Member, Name, Set, Split, Unknown};
pub use table::Table;
pub use types::{
    BytesStyle, Case, Direction, Field, Format, Int, Labels, Length, Storage, Struct, Switch, Type,
};

/// The longest path that the kernel accepts, with its NUL.
pub const PATH_MAX: u64 = 4096;
/// The directory descriptor that stands for the working directory.
pub const AT_FDCWD: i32 = -100;

/// A system-call convention. The numbers are part of the recording format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Abi {
    #[default]
    X86_64 = 0,
    I386 = 1,
    Aarch64 = 2,
}

impl Abi {
    /// Every ABI, in the order of their numbers.
    pub const ALL: [Abi; 3] = [Abi::X86_64, Abi::I386, Abi::Aarch64];

    /// The ABIs in which programs on this machine make calls, the native one first.
    pub const HOST: &[Abi] =
        if cfg!(target_arch = "aarch64") { &[Abi::Aarch64] } else { &[Abi::X86_64, Abi::I386] };

    /// The ABI with this number in a record.
    pub fn from_number(number: u8) -> Option<Abi> {
        Self::ALL.get(usize::from(number)).copied()
    }

    /// The name in descriptions and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Abi::X86_64 => "x86_64",
            Abi::I386 => "i386",
            Abi::Aarch64 => "aarch64",
        }
    }

    /// Bytes in a pointer or a `long`.
    pub fn word_size(self) -> u8 {
        if self == Abi::I386 { 4 } else { 8 }
    }

    /// The calls of this ABI. The descriptions are parsed on first use.
    #[inline]
    pub fn table(self) -> &'static Table {
        table::of(self)
    }

    /// Parses the descriptions of several ABIs at once, for one who is about to use them all.
    pub fn prepare(abis: &[Abi]) {
        let Some((first, others)) = abis.split_first() else { return };
        std::thread::scope(|scope| {
            let spawn = |abi: &Abi| {
                let abi = *abi;
                std::thread::Builder::new().spawn_scoped(scope, move || abi.table())
            };
            let parsers: Vec<_> =
                others.iter().filter(|abi| !table::is_parsed(**abi)).flat_map(spawn).collect();
            first.table();
            // The scope alone would not wait for them to be gone, and the caller may fork.
            parsers.into_iter().for_each(|parser| _ = parser.join());
        });
    }
}
