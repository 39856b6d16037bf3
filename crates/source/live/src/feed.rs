//! What the drain takes records from.

use std::os::fd::BorrowedFd;
use std::sync::Arc;

use sysbeam_host::spool::Spool;

pub trait Feed: Send {
    /// Descriptors that become readable when records should be fetched without waiting for the timer.
    fn wakers(&self) -> Vec<BorrowedFd<'_>>;

    /// Moves the records that there are now. Returns whether all of them went. After `stop`, it
    /// `insists` on room in the spool, and returns true once no more will come.
    fn move_records(&mut self, spool: &Arc<Spool>, insists: bool) -> bool;

    /// Whether some task that was started or listed, or one of their descendants, is left.
    fn has_tasks(&self) -> bool;

    /// Whether the records include ticks, which the drain adds otherwise.
    fn brings_ticks(&self) -> bool {
        false
    }

    /// Ends the trace.
    fn stop(&mut self, spool: &Arc<Spool>);
}
