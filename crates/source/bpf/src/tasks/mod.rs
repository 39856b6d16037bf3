//! Which tasks are traced: the marks that forks hand down, and the lists that the target gives.

mod hashes;
pub mod services;

use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::atomic::Ordering;

use libbpf_rs::{MapCore, OpenObject};
use rustc_hash::FxHashSet;
use sysbeam_host::{Program, Target};
use sysbeam_text::Error;
use sysbeam_text::Failing;
use zerocopy::{FromBytes, FromZeros, IntoBytes};

use crate::layout::*;
use crate::loader::hooks::TaskWalk;
use crate::loader::loaded::{Loaded, set_up_maps, want_programs};

const ATTACH_PROGRAM: &str = "sysbeam_attach";
/// Threads that appear while the attach marks their siblings need another walk.
const MOST_WALKS: usize = 16;
const PROCESSES_PER_WALK: usize = 4096;

/// The first entries of the map `lists`, with their values. Of two with one key, the later holds.
fn lists(target: &Target) -> Vec<(Listed, u32)> {
    let ids = [
        (LIST_PROCESS, &target.processes),
        (LIST_THREAD, &target.threads),
        (LIST_EXCLUDED, &target.excluded),
    ];
    let ids =
        ids.into_iter().flat_map(|(list, ids)| ids.iter().map(move |&id| (list, id.into(), 1)));
    let (mut of_paths, mut of_names) = (Vec::new(), Vec::new());
    for program in &target.programs {
        match program {
            Program::Named(name) => {
                of_names.push((LIST_PROGRAM_NAME, hashes::of_name(name), PROGRAM_ANYWHERE));
            }
            Program::At(paths) => {
                let names = program.names().into_iter().map(hashes::of_name);
                of_paths.extend(names.map(|name| (LIST_PROGRAM_NAME, name, PROGRAM_AT_PATH)));
                of_paths.extend(paths.iter().map(|it| (LIST_PROGRAM_PATH, hashes::of_path(it), 1)));
            }
        }
    }
    let all = ids.chain(of_paths).chain(of_names);
    all.map(|(list, id, value)| (Listed { list, id }, value)).collect()
}

/// Whether the target has running processes beyond those that it lists.
fn has_unlisted(target: &Target) -> bool {
    target.with_descendants || !target.programs.is_empty()
}

pub fn prepare(object: &mut OpenObject, target: &Target) -> Result<(), Error> {
    let has_services = !target.services.is_empty();
    // What the whole machine's tasks are waiting in would be noise.
    let is_narrowed = target.user.is_some() || has_services || has_unlisted(target);
    let walks = target.attaches() || target.is_open_ended() && is_narrowed;
    want_programs(object, &[ATTACH_PROGRAM], walks);
    want_programs(object, &["sysbeam_mkdir", "sysbeam_rmdir"], has_services);
    let mut room = lists(target).len() as u32 + 1;
    if has_services {
        room += services::MOST_ENTRIES;
        let most = services::MOST_SERVICES + 1;
        set_up_maps(object, &["service_notices"], |map| map.set_max_entries(most))?;
    }
    room += if has_unlisted(target) { PROCESSES_PER_WALK as u32 } else { 0 };
    set_up_maps(object, &["lists"], |map| map.set_max_entries(room))
}

pub fn set_lists(loaded: &Loaded, target: &Target) -> Result<(), Error> {
    let put = |(key, value): &(Listed, u32)| loaded.put("lists", key.as_bytes(), value.as_bytes());
    lists(target).iter().try_for_each(put)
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

/// Marks the target's running tasks, and reports the calls that they are waiting in.
/// Returns how many were marked.
pub fn walk(loaded: &Loaded, target: &Target) -> Result<u64, Error> {
    if !has_unlisted(target) {
        return walk_listed(loaded);
    }
    // A process that is not marked yet may fork after the look into /proc.
    let (lists, mut marked, mut seen) = (loaded.map("lists")?, 0, FxHashSet::default());
    for round in 0..MOST_WALKS {
        let mut fresh = target.running_processes();
        fresh.retain(|&pid| seen.insert(pid));
        let before = marked;
        for pids in fresh.chunks(PROCESSES_PER_WALK).chain(fresh.is_empty().then_some(&[][..])) {
            let keys = pids.iter().map(|&pid| Listed { list: LIST_PROCESS, id: pid.into() });
            keys.clone()
                .try_for_each(|key| loaded.put("lists", key.as_bytes(), 1_u32.as_bytes()))?;
            marked += walk_listed(loaded)?;
            keys.for_each(|key| _ = lists.delete(key.as_bytes()));
        }
        // One that has forked and ended since the first look has left nothing to mark.
        if marked == before && (round > 0 || fresh.is_empty()) {
            break;
        }
    }
    Ok(marked)
}

fn walk_listed(loaded: &Loaded) -> Result<u64, Error> {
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
