//! Event selectors as perf spells them, and a safe `perf_event_open` with its rings.

pub mod access;
mod counter;
mod event;
mod hotplug;
mod ring;
mod rings;
pub mod selector;
mod side_rings;
mod sideband;
mod terms;

pub use counter::Counter;
pub use event::{Attr, OpenError, PerfEvent, Scope, online_cpus};
pub use hotplug::Hotplug;
/// The constants of `<linux/perf_event.h>`.
pub use perf_event_open_sys::bindings as uapi;
pub use ring::{Record, Ring};
pub use rings::Rings;
pub use side_rings::{Gap, SideRings};
pub use sideband::{Change, SideBand};
pub use terms::{CallGraph, Terms};
