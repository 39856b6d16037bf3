//! End-to-end tests: the real binary traces real programs with real BPF, so they need root.

mod support;

mod calls;
mod lines;
mod loss;
mod recording;
mod targets;
mod usage;
mod kernel_events;
mod list;
mod recording;
mod stacks;
