//! End-to-end tests: the real binary traces real programs with real BPF, so they need root.

mod support;

mod calls;
mod recording;
mod cases;
mod lines;
mod loss;
mod programs;
mod targets;
mod usage;
