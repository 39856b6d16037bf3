//! Finds the functions that a probe names, and the values that it passes to its program.

mod argument;
mod fetch;
mod place;

pub use argument::Argument;
pub use fetch::{Fetch, Scope};
pub use place::{ProbedFunction, call_entered_by, kernel_has_kprobes, places};
