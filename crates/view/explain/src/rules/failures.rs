//! What failed and mattered, although its process may have gone on.

use sysbeam_text::harmless;

use crate::finding::{Finding, FindingKind, Rank};
use crate::phrases;
use crate::study::Study;
use crate::study::troubles::{Topic, Trouble};

/// What stands before a line of the program's own.
pub const SAID: &str = "it said: ";

/// What follows the process's name.
pub fn sentence(trouble: &Trouble) -> String {
    match (&trouble.attempt[..], &trouble.places[..]) {
        ("", [only]) => format!("could not find {}", harmless(only)),
        ("", _) => format!("could not find {}", harmless(&trouble.name)),
        (attempt, _) if trouble.error == 0 => format!("could not {attempt}"),
        (attempt, _) => format!("could not {attempt} ({})", phrases::error_message(trouble.error)),
    }
}

fn where_it_looked(trouble: &Trouble) -> String {
    let folder = |path: &Vec<u8>| {
        harmless(&path[..path.iter().rposition(|it| *it == b'/').map_or(0, |at| at.max(1))])
    };
    let more = if trouble.has_more_places { ", and elsewhere" } else { "" };
    format!("it looked in {}{more}", phrases::list(trouble.places.iter().map(folder), 8))
}

pub fn finding(study: &Study, trouble: &Trouble) -> Finding {
    let text = format!("{} {}", study.processes[trouble.process].who(), sentence(trouble));
    let more = match trouble.topic {
        Topic::Path if trouble.kind == FindingKind::NotFound => "trace --failure -e %file",
        Topic::Peer(_) | Topic::Lookup => "explain --show network",
        Topic::Path | Topic::Port | Topic::Call => "trace --why --failure",
    };
    let mut finding = Finding::new(trouble.kind, Rank::Failure, text, more);
    let has_places = trouble.attempt.is_empty() && trouble.places.len() > 1;
    finding.details.extend(has_places.then(|| where_it_looked(trouble)));
    let times = trouble.count > 1 && trouble.places.len() < 2 && trouble.topic != Topic::Lookup;
    finding.details.extend(
        times.then(|| format!("{} failed in this way", phrases::count(trouble.count, "call"))),
    );
    // Of a search, a folder that is missing is no more of a cause than the others.
    let calls = || [&trouble.first].into_iter().chain(&trouble.other);
    let cause = calls().find_map(phrases::cause).filter(|_| !has_places);
    finding.details.extend(cause.map(|cause| format!("why: {cause}")));
    finding.details.extend(trouble.complaint.iter().map(|line| format!("{SAID}{line}")));
    finding.with_calls(calls())
}

/// Whether it came right in the end, as when a program waits for a file or a server to appear.
fn is_overcome(study: &Study, trouble: &Trouble) -> bool {
    match trouble.topic {
        Topic::Path if trouble.attempt.is_empty() => {
            let found =
                |path: &Vec<u8>| study.files.get(&path[..]).map_or(0, |file| file.last_found);
            trouble.places.iter().any(|path| found(path) > trouble.last_time)
        }
        Topic::Peer(id) if trouble.attempt.starts_with("connect") => {
            let peer = &study.peers.all[id];
            let was_up = peer.reached.is_some_and(|(first, _)| first < trouble.first.entered);
            // A host has several addresses, and one is enough.
            let mut alike = study.peers.all.iter().filter(|it| {
                it.address == peer.address
                    || it.address.port.is_some()
                        && it.address.port == peer.address.port
                        && trouble.complaint.is_none()
            });
            !was_up && alike.any(|it| it.reached.is_some_and(|(_, last)| last > trouble.last_time))
        }
        _ => false,
    }
}

/// `told` has those that other findings tell of.
pub fn findings(study: &Study, told: &[&Trouble]) -> Vec<Finding> {
    let is_told = |it: &Trouble| {
        told.iter().any(|told| {
            told.name == it.name
                || (told.process, told.error) == (it.process, it.error)
                    && it.kind != FindingKind::NotFound
        })
    };
    let mut troubles =
        Vec::from_iter(study.troubles.iter().filter(|it| !is_told(it) && !is_overcome(study, it)));
    troubles.sort_by_key(|it| (it.complaint.is_none(), it.first.entered));
    // One program's failures with one error are one finding.
    let mut groups = Vec::<Vec<&Trouble>>::new();
    for trouble in troubles {
        let key = |it: &Trouble| (study.processes[it.process].name.clone(), it.kind, it.error);
        match groups.iter_mut().find(|group| key(group[0]) == key(trouble)) {
            Some(group) => group.push(trouble),
            None => groups.push(vec![trouble]),
        }
    }
    let of_group = |group: Vec<&Trouble>| {
        let mut finding = finding(study, group[0]);
        let object = |it: &&Trouble| match (it.topic, it.places.first()) {
            (Topic::Peer(id), _) => study.peers.all[id].title(),
            (_, place) => harmless(place.unwrap_or(&it.name)),
        };
        let others = phrases::list(group[1..].iter().map(object), 3);
        finding.details.extend((group.len() > 1).then(|| format!("likewise {others}")));
        finding
    };
    groups.into_iter().map(of_group).collect()
}
