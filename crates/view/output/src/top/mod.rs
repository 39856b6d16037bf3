//! The live view: tables made from a source's counts, and the terminal that shows them.

mod draw;
mod keys;
mod latest;
mod names;
mod table;
mod terminal;
mod view;

pub use terminal::Terminal;
pub use view::Top;
