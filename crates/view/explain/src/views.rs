//! The views of `--show`, each a table.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use sysbeam_decode::Ending;

use crate::phrases;
use crate::rules::time::awaited;
use crate::study::peers::Direction;
use crate::study::waits::Reason;
use crate::study::{ProcessId, Study};
use crate::table::{Cell, Table};

/// The processes without which the command would have ended sooner.
fn critical_path(study: &Study) -> FxHashSet<ProcessId> {
    let all = &study.processes;
    let end_of = |id: ProcessId| all[id].ended.unwrap_or(u64::MAX);
    let (mut path, mut waiting) = (FxHashSet::default(), Vec::from_iter(study.command()));
    while let Some(id) = waiting.pop() {
        path.insert(id);
        let mut children = all[id].children.clone();
        children.sort_by_key(|&child| end_of(child));
        // The child that ended last, then the last that had ended when that one began, and so on.
        let mut limit = end_of(id);
        for child in children.into_iter().rev().filter(|&child| all[child].ended.is_some()) {
            if end_of(child) <= limit {
                limit = all[child].began;
                waiting.push(child);
            }
        }
    }
    path
}

pub fn tree(study: &Study) -> Table {
    let mut table = Table::new(
        "processes",
        &[
            "pid", "parent", "status", "start_ns", "wall_ns", "cpu_ns", "critical", "name",
            "command",
        ],
    );
    table.hidden = &["parent", "name"];
    let (all, critical) = (&study.processes, critical_path(study));
    let mut waiting = Vec::from_iter(
        (0..all.len()).rev().filter(|&id| all[id].parent.is_none()).map(|id| (id, 0)),
    );
    while let Some((id, depth)) = waiting.pop() {
        let process = &all[id];
        let is_born = process.parent.is_some() || study.command() == Some(id);
        table.rows.push(vec![
            Cell::Id(process.pid),
            process.parent.map_or(Cell::Unknown, |parent| Cell::Id(all[parent].pid)),
            match process.ending {
                Some(Ending::Exited(code)) => Cell::Id(code.into()),
                Some(Ending::Killed { signal, .. }) => Cell::text(phrases::signal(signal)),
                None => Cell::Unknown,
            },
            if is_born {
                Cell::Time(study.session.since_start(process.began))
            } else {
                Cell::Unknown
            },
            process
                .ended
                .filter(|_| is_born)
                .map_or(Cell::Unknown, |ended| Cell::Time(ended.saturating_sub(process.began))),
            process.ended.and(process.cpu_time).map_or(Cell::Unknown, Cell::Time),
            Cell::Mark(critical.contains(&id)),
            Cell::text(&*process.name),
            Cell::Command {
                depth,
                line: Rc::clone(&process.command_line),
                name: Rc::clone(&process.name),
            },
        ]);
        waiting.extend(process.children.iter().rev().map(|&child| (child, depth + 1)));
    }
    table
}

pub fn files(study: &Study) -> Table {
    let mut table = Table::new("files", &["opens", "read_bytes", "written_bytes", "what", "path"]);
    let mut files = Vec::from_iter(&study.files);
    files.sort_unstable_by_key(|(path, _)| *path);
    for (path, file) in files {
        let facts = [
            (file.read > 0, "read"),
            (file.written > 0, "written"),
            (file.was_run, "run"),
            (file.was_created, "created"),
            (file.was_replaced, "renamed_to"),
            (file.was_removed, "removed"),
            (file.refusals > 0, "denied"),
            (file.misses > 0 && file.last_found == 0, "not_found"),
        ];
        let mut what = Vec::from_iter(facts.into_iter().filter(|it| it.0).map(|it| it.1));
        what.extend((what.is_empty() && file.opens > 0).then_some("opened"));
        if !what.is_empty() {
            let counts = [file.opens, file.read, file.written].map(Cell::Count);
            table.rows.push(
                counts.into_iter().chain([Cell::Words(what), Cell::Text(path.to_vec())]).collect(),
            );
        }
    }
    table
}

pub fn network(study: &Study) -> Table {
    let columns = &[
        "protocol",
        "direction",
        "connections",
        "unconfirmed",
        "failures",
        "last_error",
        "sent_bytes",
        "received_bytes",
        "answers_ns",
        "longest_ns",
        "address",
    ];
    let mut table = Table::new("peers", columns);
    let mut peers = Vec::from_iter(&study.peers.all);
    peers.sort_by_key(|peer| std::cmp::Reverse(peer.sent.saturating_add(peer.received)));
    for peer in peers {
        let time = |time| if peer.answer_time == 0 { Cell::Unknown } else { Cell::Time(time) };
        table.rows.push(vec![
            if peer.address.protocol.is_empty() {
                Cell::Unknown
            } else {
                Cell::text(peer.address.protocol)
            },
            match peer.direction {
                Direction::Out => Cell::text("out"),
                Direction::In => Cell::text("in"),
                Direction::Unknown => Cell::Unknown,
            },
            Cell::Count(peer.connections),
            Cell::Count(peer.unconfirmed),
            Cell::Count(peer.failures),
            peer.last_error.map_or(Cell::Unknown, |error| Cell::text(phrases::error_name(error))),
            Cell::Count(peer.sent),
            Cell::Count(peer.received),
            time(peer.answer_time),
            time(peer.longest_answer),
            Cell::text(&peer.address.place),
        ]);
    }
    table
}

pub fn waits(study: &Study) -> Table {
    #[derive(Default)]
    struct Sum {
        total: u64,
        count: u64,
        longest: u64,
        waker: Option<u32>,
    }
    let mut sums = FxHashMap::<u32, Sum>::default();
    for wait in study.threads.iter().flat_map(|thread| &thread.waits) {
        let (sum, time) = (sums.entry(wait.group).or_default(), wait.end - wait.start);
        (sum.total, sum.count) = (sum.total.saturating_add(time), sum.count + 1);
        if time > sum.longest {
            (sum.longest, sum.waker) = (time, wait.waker);
        }
    }
    let may_be_idle = |group: u32| {
        matches!(study.waits.groups[group as usize].reason, Reason::Events | Reason::Sleep)
    };
    let mut sums = Vec::from_iter(sums);
    sums.sort_by_key(|(group, sum)| (may_be_idle(*group), std::cmp::Reverse(sum.total), *group));
    let mut table = Table::new(
        "waits",
        &["total_ns", "count", "longest_ns", "maybe_idle", "program", "ended_by", "waited"],
    );
    for (id, sum) in sums {
        let group = &study.waits.groups[id as usize];
        table.rows.push(vec![
            Cell::Time(sum.total),
            Cell::Count(sum.count),
            Cell::Time(sum.longest),
            Cell::Mark(may_be_idle(id)),
            Cell::text(&*group.program),
            sum.waker
                .map_or(Cell::Unknown, |waker| Cell::text(study.threads[waker as usize].who())),
            Cell::text(awaited(group.reason, &group.object, group.call)),
        ]);
    }
    table
}

pub fn leaks(study: &Study) -> Table {
    let columns = &[
        "pid",
        "program",
        "open",
        "closed_by_peer",
        "first_ns",
        "last_ns",
        "leak",
        "what",
        "opened_in",
    ];
    let mut table = Table::new("descriptors", columns);
    let mut leaks = Vec::from_iter(&study.leaks);
    leaks.sort_by_key(|leak| std::cmp::Reverse((leak.is_suspect, leak.count)));
    for leak in leaks {
        let process = &study.processes[leak.process];
        let frames =
            leak.sample.iter().flat_map(|call| crate::evidence::telling_frames(call.stack()));
        let functions =
            Vec::from_iter(frames.map(|frame| frame.symbol).filter(|it| !it.is_empty()).take(4));
        table.rows.push(vec![
            Cell::Id(process.pid),
            Cell::text(&*process.name),
            Cell::Count(leak.count as u64),
            Cell::Count(leak.closed_by_peer as u64),
            Cell::Time(study.session.since_start(leak.first_time)),
            Cell::Time(study.session.since_start(leak.last_time)),
            Cell::Mark(leak.is_suspect),
            Cell::text(&leak.what),
            if functions.is_empty() {
                Cell::Unknown
            } else {
                Cell::Text(functions.join(&b" < "[..]))
            },
        ]);
    }
    table
}
