//! Pairs records into calls and walks their typed values.
//!
//! Decoding is a pure function of records: nothing here reads `/proc`, the traced program or
//! the clock, so a replay equals the live trace.

mod caller;
mod descriptor;
mod event;
mod exec_repair;
mod formatters;
mod invocation;
mod kernel_event;
mod open_calls;
mod pairer;
mod paths;
mod scrub;
mod session;
mod sink;
mod snapshot;
mod stack;
mod summary;
pub mod testing;
mod visitor;
mod walk;
mod why;

pub use descriptor::{Descriptor, Socket, State};
pub use event::{CommandLine, End, Ending, Exec, Fork, Gap, Signal, Task, TaskExit};
pub use invocation::{Invocation, Outcome, Tampered};
pub use kernel_event::{EventClass, EventType, FieldValue, KernelEvent};
pub use open_calls::OpenCalls;
pub use pairer::Pairer;
pub use paths::{PathArgument, absolute};
pub use scrub::Scrubber;
pub use session::{CivilTime, Session};
pub use sink::{Event, Filter, KeepAll, Pause, Sink, USUAL_PATIENCE, Verdict};
pub use snapshot::Snapshot;
pub use stack::{NamedAddress, Stack, StackCut};
pub use summary::{
    BlockedCall, Bucket, CallTime, Group, Grouping, Row, Stats, Subject, Summary, SummaryOptions,
};
pub use visitor::{Bracket, ConstantStyle, Dialect, FlagPart, Quoted, Radix, Visitor};
pub use walk::{Detail, Timing, Walker};
pub use why::{Split, call_of_waker};
