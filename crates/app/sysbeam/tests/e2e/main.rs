//! End-to-end tests: the real binary traces real programs with real BPF, so they need root.

mod support;

mod backends;
mod calls;
mod cases;
mod explain;
mod faults;
mod filters;
mod flight;
mod follow;
mod formats;
mod help;
mod hooks;
mod kernel_events;
mod kernels;
mod lines;
mod list;
mod loss;
mod perf_options;
mod programs;
mod recipes;
mod recording;
mod requests;
mod scripts;
mod stacks;
mod strace;
mod summaries;
mod targets;
mod top;
mod usage;
mod why;
