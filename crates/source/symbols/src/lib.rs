//! Names for addresses, and stack unwinding.
//!
//! [`Files`] turns a [`Mapping`] into a [`Region`], which holds on to the mapped file. Do that as
//! soon as the mapping is known, on any thread: the process may exit and its file may go.
//! [`AddressSpaces`] takes the regions, forks, execs and exits in time order, and answers for
//! that moment. [`KernelSymbols`] names the kernel's addresses.
//!
//! Nothing is parsed before an address needs it. A file that is not the one that was mapped
//! gives no names.

mod bare_code;
mod cfi;
mod debug_file;
mod debuginfod;
mod demangle;
mod elf;
mod files;
mod go;
mod identity;
mod jit;
mod kernel;
mod lines;
mod mapping;
mod module;
pub mod python;
pub mod record;
mod registers;
mod spaces;
mod table;
mod unwind;

pub use demangle::demangle;
pub use elf::build_id_of;
pub use files::{Files, Region};
pub use kernel::KernelSymbols;
pub use lines::SourceFrame;
pub use mapping::{Identity, Mapping, living_thread};
pub use registers::{Arch, Registers};
pub use spaces::{AddressSpaces, Location};
pub use table::Symbol;
pub use unwind::{Frame, Snapshot, Stack};
