//! The layouts of `include/shared.h`.

#![allow(dead_code, reason = "much of it is only for the programs")]

use sysbeam_stream::layout::NAME_SLOTS;

use crate::causes::evidence::{RefusalNotes, WaitAccount};
include!(concat!(env!("OUT_DIR"), "/shared.rs"));
