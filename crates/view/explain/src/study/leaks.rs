//! Descriptors that were opened and never closed, and whether they are a leak.

use rustc_hash::FxHashMap;
use sysbeam_decode::Invocation;
use sysbeam_text::harmless;

use super::descriptors::Open;
use super::{ProcessId, Step, Study};

/// So many openings of one file, or connections that their peers have closed, are no accident.
const MANY_USELESS: usize = 32;
/// Of anything else it takes so many, and steady growth.
const MANY: usize = 100;
/// A database keeps up to about a thousand different files open on purpose.
const MANY_FILES: usize = 1100;
/// A descriptor is abandoned if its last use came before so many later ones were opened.
const SOON: u64 = 4;
const MOST_GROUPS: usize = 10_000;

/// One process's descriptors of one sort.
pub struct Leak {
    pub process: ProcessId,
    /// Such as `/etc/passwd`, `files in /tmp` or `pipes`.
    pub what: String,
    pub count: usize,
    pub closed_by_peer: usize,
    pub first_time: u64,
    pub last_time: u64,
    pub sample: Option<Invocation>,
    /// The call that found no descriptor left.
    pub refused: Option<Invocation>,
    /// Otherwise they are just open, and only the view has them.
    pub is_suspect: bool,
}

/// Whether some were opened in each quarter of the time, but perhaps the first.
fn grow_steadily(times: impl Iterator<Item = u64>, from: u64, to: u64) -> bool {
    let (mut quarters, length) = ([0; 4], to.saturating_sub(from) / 4 + 1);
    times.for_each(|time| quarters[(time.saturating_sub(from) / length).min(3) as usize] += 1);
    quarters[1..].iter().all(|count| *count >= MANY / 10)
}

impl Study {
    fn left_open(&mut self, process: ProcessId, time: u64, has_run_out: bool) -> Vec<Leak> {
        let (began, last_gap) = (self.processes[process].began, self.last_gap);
        let all = &self.processes[process].activity().descriptors;
        // The close of one from before a gap may have been lost.
        let open = all.open.iter().filter(|(number, _)| **number > libc::STDERR_FILENO);
        let open = open.filter_map(|(_, it)| {
            Some((it, it.opening.as_ref().filter(|it| it.time >= last_gap)?))
        });
        let mut copies = FxHashMap::<usize, usize>::default();
        open.clone().for_each(|(it, _)| *copies.entry(it.usage).or_default() += 1);
        let sort_of = |it: &Open| {
            let (usage, peer) =
                (&all.usages[it.usage], it.connection.as_ref().and_then(|it| it.peer));
            match (&*usage.name, peer.map(|peer| &self.peers.all[peer])) {
                (_, Some(peer)) if peer.direction == super::peers::Direction::In => {
                    (format!("connections from clients of {}", peer.address), false)
                }
                (_, Some(peer)) => (format!("connections to {}", peer.address), false),
                (b"a socket", _) => ("sockets".into(), false),
                (b"a pipe", _) => ("pipes".into(), false),
                (path @ [b'/', ..], _) if copies[&it.usage] == 1 && copies.len() > MANY_USELESS => {
                    let folder =
                        &path[..path.iter().rposition(|byte| *byte == b'/').unwrap_or(0).max(1)];
                    (format!("files in {}", harmless(folder)), false)
                }
                (name, _) => (
                    harmless(name),
                    matches!(usage.file_type, libc::S_IFREG | libc::S_IFDIR)
                        && name.starts_with(b"/"),
                ),
            }
        };
        let mut groups = FxHashMap::<_, Vec<_>>::default();
        open.for_each(|it| groups.entry(sort_of(it.0)).or_default().push(it));
        let groups = groups.into_iter().map(|((what, is_one_file), mut members)| {
            members.sort_by_key(|(_, opening)| opening.ordinal);
            let abandoned =
                members.iter().filter(|(it, opening)| it.last_use <= opening.ordinal + SOON);
            let is_closed = |it: &Open| it.connection.as_ref().is_some_and(|it| it.has_peer_closed);
            let closed_by_peer = members.iter().filter(|(it, _)| is_closed(it)).count();
            // A client may keep its connection for as long as it likes.
            let is_incoming = what.starts_with("connections from");
            // Python keeps a copy of the descriptor for each mapping of a file.
            let reopened = abandoned.clone().filter(|(_, opening)| !opening.is_copy);
            let may_be_kept = what.starts_with("files in") || is_one_file;
            let is_suspect = closed_by_peer >= MANY_USELESS
                || is_one_file && reopened.count() >= MANY_USELESS
                || has_run_out && !is_incoming && abandoned.clone().count() >= MANY_USELESS
                || !is_incoming
                    && abandoned.clone().count() >= if may_be_kept { MANY_FILES } else { MANY }
                    && grow_steadily(abandoned.map(|(_, it)| it.time), began, time);
            let samples = members.iter().filter_map(|(_, opening)| opening.call.as_deref());
            Leak {
                process,
                what,
                count: members.len(),
                closed_by_peer,
                first_time: members.first().map_or(0, |(_, it)| it.time),
                last_time: members.last().map_or(0, |(_, it)| it.time),
                sample: samples.max_by_key(|call| call.stack().frames().next().is_some()).cloned(),
                refused: None,
                is_suspect,
            }
        });
        let mut leaks = Vec::from_iter(groups);
        leaks.sort_by(|a, b| (b.count, &a.what).cmp(&(a.count, &b.what)));
        leaks
    }

    /// The process has reached its limit. What it does next may well be to close them all.
    pub(super) fn note_running_out(&mut self, step: Step) {
        let most = self.left_open(step.process, step.call.ended, true).into_iter().next();
        self.descriptors(step.process).has_run_out = true;
        if let Some(most) = most.filter(|it| it.is_suspect && !self.is_narrowed) {
            self.leaks.push(Leak { refused: Some(step.call.clone()), ..most });
        }
    }

    pub(super) fn judge_descriptors(&mut self, process: ProcessId, time: u64) {
        if self.is_narrowed || self.descriptors(process).open.is_empty() {
            return;
        }
        let (has_run_out, is_over) = (self.descriptors(process).has_run_out, self.end.is_none());
        // What a program has open as it ends is of interest only in numbers.
        if is_over && self.descriptors(process).open.len() < MANY_USELESS / 2 {
            return;
        }
        for leak in self.left_open(process, time, false) {
            let is_it = |it: &Leak| it.process == process && it.what == leak.what;
            if has_run_out && self.leaks.iter().any(is_it) || is_over && leak.count == 1 {
                continue;
            }
            match self.leaks.len() < MOST_GROUPS * (1 + usize::from(leak.is_suspect)) {
                true => self.leaks.push(leak),
                false => self.note_full("open descriptors"),
            }
        }
    }
}
