//! Compiles, wraps and attaches users' own BPF scripts (see `docs/scripts.md`).
//!
//! libbpf relocates a script's object and the wrapper's. Each of the script's programs is then
//! joined with the wrapper's functions, instruction by instruction, and loaded as one program,
//! so a compiled script needs neither clang nor BTF.

mod all;
mod attachment;
mod calls;
mod code;
mod compile;
mod dispatch;
mod dump;
mod elf;
mod formats;
mod load;
mod machine;
mod maps;
mod point;
mod probe;
mod script;
mod section;
mod sys;
mod text;
mod types;
mod verifier;
mod wrapper;

/// The layouts of `wrapper/hook.h`.
#[allow(dead_code, reason = "some of it is only for the wrapper")]
mod layout {
    include!(concat!(env!("OUT_DIR"), "/hook.rs"));
}

pub use all::{ScriptOptions, Scripts};
pub use compile::Compiler;
pub use section::Section;
