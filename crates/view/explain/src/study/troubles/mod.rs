//! Failed calls, and which of them mattered.
//!
//! Most failures are probes. One matters if it is grave in itself, if the program complains of it,
//! or if it explains a bad end. One that a later success makes up for is forgotten.

mod blame;
mod weighing;

use std::collections::VecDeque;
use std::hash::BuildHasher;

use libc::{EDQUOT, EFBIG, EMFILE, ENFILE, ENOSPC};
use memchr::memmem;
use rustc_hash::FxBuildHasher;
use sysbeam_decode::Invocation;

pub use self::blame::{Blame, Fit};
use super::ProcessId;
use super::files::is_absence;
use super::kinds::Kind;
use super::peers::{Address, PeerId};
use super::words;
use crate::finding::FindingKind;

const MOST_PER_PROCESS: usize = 256;
const MOST_PLACES: usize = 32;
/// A complaint, or an end, follows its cause within so many of the process's calls.
const SOON: u64 = 100;
/// And it is of one of so many latest failures.
const LATEST: usize = 8;
const LONGEST_COMPLAINT: usize = 1024;

/// Where the C library and runtimes look on every start, for what they can do without.
const OPTIONAL: [&str; 12] = [
    "/locale",
    "/gconv",
    "/ld.so.",
    "/glibc-hwcaps",
    "/nscd/",
    "/selinux",
    "cache",
    "/pyvenv.cfg",
    "/openssl.cnf",
    "/dev/tty",
    "/dev/log",
    "/<",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// Only the program's own words can make it matter.
    Routine,
    /// It may also explain an end that follows it.
    Usual,
    /// It matters even if the program says nothing, and goes on.
    Grave,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    Path,
    Peer(PeerId),
    Port,
    Lookup,
    Call,
}

/// One process's failures of one kind with one name.
#[derive(Clone)]
pub struct Trouble {
    pub process: ProcessId,
    pub kind: FindingKind,
    pub topic: Topic,
    /// 0 if no call has failed.
    pub error: i32,
    /// What a message would call it: a path's last part, a port, a host.
    pub name: Vec<u8>,
    /// What follows "could not", as `connect to 127.0.0.1:80`.
    pub attempt: String,
    /// The first of the paths that it was tried under.
    pub places: Vec<Vec<u8>>,
    pub has_more_places: bool,
    pub weight: Weight,
    pub count: u64,
    pub first: Invocation,
    /// Another one, that has a cause or a different path.
    pub other: Option<Invocation>,
    pub last_time: u64,
    /// The line in which the program has told of it.
    pub complaint: Option<String>,
    /// That went somewhere else than to the standard error that the target began with.
    is_complaint_diverted: bool,
    /// The process has since got what it wanted, so this does not explain its end.
    is_past: bool,
    /// At its latest occurrence: the process's calls, and the lengths of its errors and its output.
    last_call: u64,
    said_before: [u64; 2],
}

#[derive(Default)]
pub struct Troubles {
    /// Each with the hash of its name, the latest last.
    all: VecDeque<(u64, Box<Trouble>)>,
    /// The number of the call that failed last.
    last_call: Option<u64>,
    /// The same for one that is not routine, until the process has gone on to other things.
    unanswered: Option<u64>,
    /// The one of those that was followed at once by words on standard error.
    before_words: Option<u64>,
    /// The start of a line that may become a complaint.
    heard: Vec<u8>,
}

fn last_part(path: &[u8]) -> &[u8] {
    path.rsplit(|byte| *byte == b'/').next().unwrap_or(path)
}

fn first_label(host: &[u8]) -> &[u8] {
    host.split(|byte| *byte == b'.').next().unwrap_or(host)
}

fn is_optional(path: &[u8]) -> bool {
    path.starts_with(b"/proc/")
        || path.starts_with(b"/sys/")
        || OPTIONAL.iter().any(|part| memmem::find(path, part.as_bytes()).is_some())
}

/// Whether it is in one of the dozen folders for kinds of CPU that the loader tries below each of its own.
fn is_variant(path: &[u8]) -> bool {
    let mut parts = path.rsplit(|byte| *byte == b'/');
    let is_library = parts.next().is_some_and(|name| memmem::find(name, b".so").is_some());
    let is_for_cpu = |folder: &[u8]| {
        matches!(folder, b"tls" | b"x86_64" | b"haswell" | b"avx512_1" | b"aarch64" | b"atomics")
            || folder.starts_with(b"x86-64-v")
    };
    is_library && parts.next().is_some_and(is_for_cpu)
}

fn is_exhaustion(error: i32) -> bool {
    matches!(error, ENOSPC | EDQUOT | EMFILE | ENFILE | EFBIG)
}

impl Trouble {
    fn is_error_in(&self, text: &[u8]) -> bool {
        match sysbeam_abi::names::errno(self.error as u32) {
            _ if self.topic == Topic::Lookup => [
                "name resolution",
                "resolve",
                "not known",
                "enotfound",
                "eai_again",
                "unknownhost",
                "no such host",
            ]
            .iter()
            .any(|phrase| words::says(text, phrase)),
            // A call that fails on every run must be quoted as `perror` would, for "invalid argument" says little.
            Some(errno) if self.weight == Weight::Routine && !words::names(text, &self.name) => {
                memmem::find(text, format!(": {}", errno.message).as_bytes()).is_some()
                    && !errno.message.is_empty()
            }
            Some(errno) => {
                words::says(text, errno.message) || words::names(text, errno.name.as_bytes())
            }
            None => false,
        }
    }

    fn is_reportable(&self) -> bool {
        self.weight == Weight::Grave || self.complaint.is_some()
    }

    /// Takes in another occurrence.
    fn repeat(&mut self, call: &Invocation, place: Option<&[u8]>, weight: Weight) {
        (self.count, self.weight) = (self.count + 1, self.weight.max(weight));
        if place.is_some_and(is_variant) {
            return;
        }
        if let (Some(place), [only]) = (place, &mut self.places[..])
            && is_variant(only)
        {
            return (*only, self.first) = (place.into(), call.clone());
        }
        let is_new = place.filter(|place| !self.places.iter().any(|known| known == place));
        let has_cause = |call: &Invocation| call.why().cause().is_some();
        if is_new.is_some() && !self.has_more_places
            || !has_cause(self.other.as_ref().unwrap_or(&self.first)) && has_cause(call)
        {
            self.other = Some(call.clone());
        }
        match is_new {
            Some(place) if self.places.len() < MOST_PLACES => self.places.push(place.into()),
            Some(_) => self.has_more_places = true,
            None => {}
        }
    }
}

impl Troubles {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    #[inline]
    pub fn are_fresh(&self, calls: u64) -> bool {
        self.last_call.is_some_and(|last| calls - last <= SOON)
    }

    /// Looks for a complaint in what the process writes.
    pub fn hear(&mut self, text: &[u8], is_for_errors: bool, is_diverted: bool) {
        self.heard.extend_from_slice(&text[..text.len().min(LONGEST_COMPLAINT)]);
        for line in words::lines(&self.heard).filter(|line| line.len() > "ENOENT".len()) {
            let latest = self.all.iter_mut().rev().take(LATEST).map(|(_, it)| it);
            // Anywhere but on standard error, it may be data that is passed on.
            let needs_name = |it: &Trouble| {
                it.topic == Topic::Path || it.weight == Weight::Routine && !is_for_errors
            };
            let mut fitting = latest.filter(|it| !needs_name(it) || words::names(line, &it.name));
            if let Some(trouble) = fitting.find(|it| it.is_error_in(line)) {
                (trouble.complaint, trouble.is_complaint_diverted) =
                    (Some(words::shown(line)), is_diverted);
            }
        }
        let unfinished = words::lines(&self.heard).next_back().map_or(0, <[u8]>::len);
        self.heard.drain(
            ..self.heard.len() - if unfinished > LONGEST_COMPLAINT / 2 { 0 } else { unfinished },
        );
    }

    #[inline]
    pub fn note_words(&mut self, calls: u64) {
        if let Some(call) = self.unanswered.take() {
            self.before_words = Some(call).filter(|call| calls - call <= SOON);
        }
    }

    /// `is_kept` picks those that may be worth a finding all the same.
    fn make_up_for(&mut self, is_it: impl Fn(&Trouble) -> bool, is_kept: fn(&Trouble) -> bool) {
        self.all.retain_mut(|(_, it)| {
            it.is_past |= is_it(it);
            !it.is_past || is_kept(it) || !is_it(it)
        });
    }

    pub fn note_found(&mut self, path: &[u8], kind: Kind) {
        if self.all.is_empty() {
            return;
        }
        let name = last_part(path);
        let found = FxBuildHasher.hash_one(name);
        // That a file exists does not make up for being refused it.
        // Nor does another file of its name, unless programs or libraries are being searched for.
        let is_search = kind == Kind::Exec || memmem::find(name, b".so").is_some();
        let fits = |it: &Trouble| {
            let is_same = it.places.iter().any(|place| place == path);
            match is_absence(it.error) {
                true => is_same || it.complaint.is_none(),
                false => {
                    !matches!(kind, Kind::Probe | Kind::Remove | Kind::Alter)
                        && !is_exhaustion(it.error)
                        && (is_same || is_search || !it.is_reportable())
                }
            }
        };
        if self.all.iter().any(|(hash, _)| *hash == found) {
            self.make_up_for(
                |it| it.topic == Topic::Path && it.name == name && fits(it),
                |it| it.complaint.is_some(),
            );
        }
        if matches!(kind, Kind::Open | Kind::Exec) && !is_optional(path) {
            self.unanswered = None;
        }
        if kind == Kind::Exec {
            self.before_words = None;
            self.all.retain(|(_, it)| it.is_reportable());
        }
    }

    pub fn note_connected(&mut self, address: &Address) {
        let name = name_of(address);
        // A grave one stays, for the peer may come and go.
        self.make_up_for(
            |it| matches!(it.topic, Topic::Peer(_)) && it.name == name,
            Trouble::is_reportable,
        );
        self.unanswered = None;
    }

    pub fn note_bound(&mut self) {
        self.make_up_for(|it| it.topic == Topic::Port && it.complaint.is_none(), |_| false);
    }

    /// A resolver tries a name in each of its search domains.
    pub fn note_resolved(&mut self, host: &[u8]) {
        self.make_up_for(
            |it| it.topic == Topic::Lookup && first_label(&it.name) == first_label(host),
            |_| false,
        );
    }

    fn add(&mut self, trouble: Box<Trouble>) {
        if self.all.len() == MOST_PER_PROCESS {
            let least = self.all.iter().position(|(_, it)| !it.is_reportable());
            self.all.remove(least.unwrap_or(MOST_PER_PROCESS / 2));
        }
        self.last_call = Some(trouble.last_call);
        if trouble.weight > Weight::Routine {
            self.unanswered = self.last_call;
        }
        self.all.push_back((FxBuildHasher.hash_one(&trouble.name[..]), trouble));
    }
}

fn name_of(address: &Address) -> Vec<u8> {
    address
        .port
        .map_or_else(|| last_part(address.place.as_bytes()).into(), |port| port.to_string().into())
}
