//! A thread's credentials and limits from `/proc`, where no hook has sent them.

use std::fs;

use sysbeam_bpf::causes::evidence::{MOST_GROUPS, Standing};
use sysbeam_host::procfs::status_fields;
use zerocopy::FromZeros;

use super::walk::Node;

fn numbers(field: Option<String>) -> Option<Vec<u32>> {
    field?.split_whitespace().map(|word| word.parse().ok()).collect()
}

/// None if the thread is gone.
pub fn look_up(tid: u32) -> Option<Standing> {
    let [users, own_groups, groups, capabilities] =
        status_fields(&tid.to_string(), ["Uid", "Gid", "Groups", "CapEff"]);
    let [real_uid, _, _, uid] = numbers(users)?[..] else { return None };
    let [real_gid, _, _, gid] = numbers(own_groups)?[..] else { return None };
    let groups = numbers(groups)?;
    let limits = fs::read_to_string(format!("/proc/{tid}/limits")).ok()?;
    let limit = |name: &str| {
        let soft =
            limits.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
        soft.and_then(|soft| soft.parse().ok()).unwrap_or(u64::MAX)
    };
    let folder = |name: &str| Some(Node::folder(&format!("/proc/{tid}/{name}"))?.id());
    let mut standing = Standing {
        root: folder("root")?,
        cwd: folder("cwd")?,
        capabilities: u64::from_str_radix(capabilities?.trim(), 16).ok()?,
        most_files: limit("Max open files"),
        most_bytes: limit("Max file size"),
        most_processes: limit("Max processes"),
        real_uid,
        real_gid,
        uid,
        gid,
        group_count: groups.len() as u32,
        ..Standing::new_zeroed()
    };
    standing.groups.iter_mut().zip(groups).for_each(|(place, group)| *place = group);
    Some(standing)
}

/// None if the thread has more groups than are known.
pub fn is_in_group(standing: &Standing, group: u32) -> Option<bool> {
    let mut known = standing.groups.iter().take(standing.group_count as usize);
    let is_member = standing.gid == group || known.any(|it| *it == group);
    (is_member || standing.group_count as usize <= MOST_GROUPS).then_some(is_member)
}
