//! Fits the programs to this kernel, loads and attaches them.

pub mod binding;
pub mod btf;
pub mod classic;
pub mod config;
pub mod extension;
pub mod fields;
pub mod hooks;
pub mod loaded;
pub mod log;
pub mod mapped;
pub mod offsets;
pub mod preemption;
pub mod requirements;
pub mod settings;
pub mod sites;
#[cfg(test)]
mod stack_room;
