//! The syntax of filter expressions, which `sysbeam_filter` now has.

pub use sysbeam_filter::Expression;
