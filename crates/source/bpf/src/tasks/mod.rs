//! Which tasks are traced: the marks that forks hand down, and the lists that the target gives.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::atomic::Ordering;

use libbpf_rs::OpenObject;
use sysbeam_host::Target;
use sysbeam_text::Error;
use sysbeam_text::Failing;
use zerocopy::{FromBytes, FromZeros, IntoBytes};

use crate::layout::*;
use crate::loader::hooks::TaskWalk;
use crate::loader::loaded::{Loaded, set_up_maps, want_programs};

const ATTACH_PROGRAM: &str = "sysbeam_attach";
/// Threads that appear while the attach marks their siblings need another walk.
const MOST_WALKS: usize = 16;

/// The entries of the map `lists`.
fn lists(target: &Target) -> Vec<Listed> {
    let ids = [
        (LIST_PROCESS, &target.processes),
        (LIST_THREAD, &target.threads),
        (LIST_EXCLUDED, &target.excluded),
    ];
    let ids = ids
        .into_iter()
        .flat_map(|(list, ids)| ids.iter().map(move |&id| Listed { list, id: id.into() }));
    ids.chain(target.cgroups.iter().map(|cgroup| Listed { list: LIST_CGROUP, id: cgroup.id }))
        .collect()
}

pub fn prepare(object: &mut OpenObject, target: &Target) -> Result<(), Error> {
    // What the whole machine's tasks are waiting in would be noise.
    let is_narrowed = target.user.is_some() || !target.cgroups.is_empty();
    let walks = target.attaches() || target.is_open_ended() && is_narrowed;
    want_programs(object, &[ATTACH_PROGRAM], walks);
    set_up_maps(object, &["lists"], |map| map.set_max_entries(lists(target).len() as u32 + 1))
}

pub fn set_lists(loaded: &Loaded, target: &Target) -> Result<(), Error> {
    lists(target).iter().try_for_each(|key| loaded.put("lists", key.as_bytes(), 1_u32.as_bytes()))
}

pub fn mark_command(loaded: &Loaded, pidfd: BorrowedFd, is_awaited: bool) -> Result<(), Error> {
    let (flags, counted) = (TASK_BEFORE_EXEC, is_awaited.into());
    let state = TaskState { flags, counted, ..TaskState::new_zeroed() };
    loaded.status.live_tasks().fetch_add(is_awaited.into(), Ordering::SeqCst);
    loaded.put("tasks", pidfd.as_raw_fd().as_bytes(), state.as_bytes())
}

pub fn is_marked(loaded: &Loaded, pidfd: BorrowedFd) -> bool {
    let state = loaded.get("tasks", pidfd.as_raw_fd().as_bytes());
    let state = state.and_then(|bytes| TaskState::read_from_bytes(&bytes).ok());
    state.is_some_and(|state| state.flags & TASK_GONE == 0)
}

/// Marks the listed tasks, and reports the calls that the target's tasks are waiting in.
/// Returns how many were marked.
pub fn walk(loaded: &Loaded) -> Result<u64, Error> {
    let Some(walk) = TaskWalk::of(&loaded.hooks, ATTACH_PROGRAM)? else { return Ok(0) };
    let mut marked = 0;
    for _ in 0..MOST_WALKS {
        walk.run().failing_to("walk the tasks")?;
        match loaded.status.take_newly_marked() {
            0 => break,
            more => marked += more,
        }
    }
    Ok(marked)
}
