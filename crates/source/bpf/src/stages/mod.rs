//! A traced thread's state machine (`stages.h`), and what makes up for hooks that the kernel skips.

pub mod census;
pub mod skips;
