//! The layouts that the programs for events share with user space.

#![allow(dead_code, reason = "much of it is only for the programs")]

include!(concat!(env!("OUT_DIR"), "/event_plan.rs"));
