//! The calls that have not returned when a summary is made.

use std::borrow::Cow;

use sysbeam_abi::Abi;
use sysbeam_stream::layout::{BlockedRecord, ENTER_UNDER_WAY};

use crate::{Invocation, Task};

/// A thread inside a call, which is in no table.
#[derive(Clone, Debug)]
pub struct BlockedCall {
    pub task: Task,
    pub abi: Abi,
    pub number: i32,
    /// Nanoseconds so far.
    pub waited: u64,
    /// The call was under way at the attach, so it has waited longer than that.
    pub began_unseen: bool,
}

impl BlockedCall {
    pub(crate) fn of(call: &Invocation) -> BlockedCall {
        let &Invocation { task, abi, number, entered, ended, flags, .. } = call;
        let (waited, began_unseen) = (ended.saturating_sub(entered), flags & ENTER_UNDER_WAY != 0);
        BlockedCall { task, abi, number, waited, began_unseen }
    }

    /// The call's name; for an unknown one, its number.
    pub fn name(&self) -> Cow<'static, str> {
        super::group::name_of_call(self.abi, self.number)
    }
}

/// The call that a source that counts has found open, as far as it has got.
pub(crate) fn open_call(record: &BlockedRecord) -> Invocation {
    let mut call = Invocation::default();
    call.begin(&record.entry);
    call.ended = record.seen;
    call
}
