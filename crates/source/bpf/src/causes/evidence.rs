//! The layouts of `evidence.h` and `standing.h`.

use sysbeam_stream::layout::*;
include!(concat!(env!("OUT_DIR"), "/evidence.rs"));
include!(concat!(env!("OUT_DIR"), "/standing.rs"));
