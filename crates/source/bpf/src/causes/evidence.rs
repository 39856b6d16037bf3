//! The layouts of `evidence.h`.

use sysbeam_stream::layout::*;
include!(concat!(env!("OUT_DIR"), "/evidence.rs"));
