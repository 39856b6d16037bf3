//! What every source of records offers: a live trace, a replay, or a wrapper around either.

use sysbeam_text::Error;

/// Where records come from. The first is a `Start`, and the last an `End` unless it was cut short.
pub trait Source {
    /// Waits for more whole records. None once there are no more.
    fn next_batch(&mut self) -> Result<Option<&[u8]>, Error>;

    /// Asks for the trace to end. The records up to its end still follow.
    fn stop(&mut self);

    /// Ends the trace if need be, and waits for the command unless a signal asked to leave.
    fn finish(self: Box<Self>) -> Result<Completion, Error>;
}

/// What sysbeam's exit status depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Completion {
    /// The command's status as `wait` gives it, if there was one and it has ended.
    pub command_status: Option<i32>,
    /// The signal that ended the trace while the command ran on.
    pub left_command_for: Option<i32>,
    /// The signal that ended the trace, if one did.
    pub signal: Option<i32>,
}
