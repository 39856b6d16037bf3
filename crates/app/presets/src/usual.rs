//! What the tracing commands capture by default. The build script reads this file too.

use sysbeam_plan::{Capture, Naming};

const fn usual(naming: Naming) -> Capture {
    Capture { limit: 32, verbose: false, naming }
}

/// That of `strace`, of `trace` and of `trace record`.
pub const USUAL: [Capture; 3] =
    [usual(Naming::Off), usual(Naming::Descriptors), usual(Naming::Everything)];
