//! What a format's sink is made from.

use std::fs::File;

use sysbeam_decode::Detail;

use crate::Buffer;

/// Where a sink writes, and how much it shows.
pub struct Target {
    pub out: Buffer,
    /// The same output once more, if it is an empty regular file that holds only the trace.
    pub own_file: Option<File>,
    pub is_standard_error: bool,
    pub detail: Detail,
    /// How many threads format lines, if the user has said so.
    pub threads: Option<usize>,
}
