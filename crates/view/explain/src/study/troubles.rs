//! Failed calls, and which of them mattered.
//!
//! Most failures are probes. One matters if it is grave in itself, if the program complains of it,
//! or if it explains a bad end. One that a later success makes up for is forgotten.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use libc::*;
use memchr::memmem;
use rustc_hash::FxBuildHasher;
use sysbeam_decode::{Ending, Invocation};
use sysbeam_text::harmless;

use super::files::{creation, is_absence, is_refusal};
use super::kinds::Kind;
use super::peers::{Address, PeerId};
use super::words::{self, Words};
use super::{ProcessId, Step, Study};
use crate::finding::FindingKind;

const MOST_PER_PROCESS: usize = 256;
const MOST_IN_ALL: usize = 2000;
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

/// How well a failure fits a bad end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// Nothing else came between them.
    Last,
    /// The last words have its name, or its error.
    Half,
    /// They have both.
    Whole,
}

pub struct Blame {
    pub trouble: Trouble,
    pub fit: Fit,
    /// The line of the last words that tells of it.
    pub line: Option<String>,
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

fn kind_of(error: i32) -> FindingKind {
    match error {
        _ if is_refusal(error) || matches!(error, EMFILE | EFBIG) => FindingKind::Denied,
        _ => FindingKind::Failed,
    }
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
                memmem::find(text, format!(": {}", errno.message).as_bytes()).is_some() && !errno.message.is_empty()
            }
            Some(errno) => words::says(text, errno.message) || words::names(text, errno.name.as_bytes()),
            None => false,
        }
    }

    /// How well one line fits it.
    fn fit_of(&self, line: &[u8]) -> Option<Fit> {
        let is_usual = self.weight > Weight::Routine;
        match (words::names(line, &self.name), self.is_error_in(line)) {
            (true, true) => Some(Fit::Whole),
            (true, false) if is_usual && self.topic != Topic::Call && words::tells_of_lack(line) => Some(Fit::Half)
            // Any of many files may be the one that is missing.
            (false, true) if self.topic != Topic::Path || is_usual && !is_absence(self.error) => {
                Some(Fit::Half)
            }
            _ => None,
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
            let needs_name = |it: &Trouble| it.topic == Topic::Path || it.weight == Weight::Routine && !is_for_errors;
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
        let fits = |it: &Trouble| {
            is_absence(it.error)
                || !matches!(kind, Kind::Probe | Kind::Remove | Kind::Alter)
                    && !is_exhaustion(it.error)
        };
        if self.all.iter().any(|(hash, _)| *hash == found) {
            self.make_up_for(|it| it.topic == Topic::Path && it.name == name && fits(it), |it| it.complaint.is_some());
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
        self.make_up_for(|it| matches!(it.topic, Topic::Peer(_)) && it.name == name, Trouble::is_reportable);
        self.unanswered = None;
    }

    pub fn note_bound(&mut self) {
        self.make_up_for(|it| it.topic == Topic::Port && it.complaint.is_none(), |_| false);
    }

    /// A resolver tries a name in each of its search domains.
    pub fn note_resolved(&mut self, host: &[u8]) {
        self.forget(|_, it| {
            it.topic == Topic::Lookup && first_label(&it.name) == first_label(host)
        });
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

    /// The failure that best explains a bad end.
    fn blame(&self, words: &Words, calls: u64) -> Option<Blame> {
        let fit_of = |trouble: &Trouble| {
            let [errors, output] = trouble.said_before;
            // Only what was said last tells why it ended.
            let last_lines = |text, most| words::lines(text).rev().take(most);
            let lines = last_lines(words.errors.since(errors), 60)
                .chain(last_lines(words.output.since(output), 6));
            let is_just_before = self.before_words == Some(trouble.last_call);
            let fit_of = |line| {
                trouble
                    .fit_of(line)
                    .or((is_just_before && trouble.is_error_in(line)).then_some(Fit::Last))
            };
            let told = lines.filter_map(|line| Some((fit_of(line)?, Some(words::shown(line)))));
            let was_last = match words.errors.since(errors) {
                [] => {
                    self.unanswered == Some(trouble.last_call)
                        && calls - trouble.last_call <= SOON
                        && words.output.since(output).is_empty()
                }
                // Words that are whole, and do not tell of it, have another reason.
                _ => {
                    is_just_before
                        && (words.errors.is_cut_since(errors) || trouble.weight == Weight::Grave)
                }
            };
            told.min_by_key(|(fit, _)| std::cmp::Reverse(*fit))
                .or(was_last.then_some((Fit::Last, None)))
        };
        let fitting = self.all.iter().filter(|(_, it)| !it.is_past).filter_map(|(_, trouble)| Some((fit_of(trouble)?, trouble)));
        let ((fit, line), trouble) =
            fitting.max_by_key(|((fit, _), it)| (*fit, it.weight == Weight::Grave))?;
        Some(Blame { trouble: (**trouble).clone(), fit, line })
    }
}

fn name_of(address: &Address) -> Vec<u8> {
    address
        .port
        .map_or_else(|| last_part(address.place.as_bytes()).into(), |port| port.to_string().into())
}

/// A failure as it happens.
struct Failure<'a> {
    kind: FindingKind,
    topic: Topic,
    error: i32,
    name: &'a [u8],
    place: Option<&'a [u8]>,
    weight: Weight,
}

impl Study {
    fn note_failure(&mut self, step: Step, failure: Failure, attempt: impl FnOnce() -> String) {
        let Failure { kind, topic, error, name, place, weight } = failure;
        if error == EMFILE && !self.descriptors(step.process).has_run_out {
            self.note_running_out(step);
        }
        let (activity, hash) =
            (self.processes[step.process].activity(), FxBuildHasher.hash_one(name));
        let all = &mut activity.troubles.all;
        let is_it = |it: &Trouble| {
            (it.kind, it.topic) == (kind, topic)
                && it.name == name
                && (it.error == error || kind == FindingKind::NotFound)
        };
        let known = all.iter().rposition(|(known, it)| *known == hash && is_it(it));
        let mut trouble = match known.and_then(|at| all.remove(at)) {
            Some((_, mut trouble)) => {
                trouble.repeat(step.call, place, weight);
                trouble
            }
            None => Box::new(Trouble {
                process: step.process,
                kind,
                topic,
                error,
                name: name.into(),
                attempt: attempt(),
                places: place.into_iter().map(Vec::from).collect(),
                has_more_places: false,
                weight,
                count: 1,
                first: step.call.clone(),
                other: None,
                last_time: 0,
                complaint: None,
                is_complaint_diverted: false,
                is_past: false,
                last_call: 0,
                said_before: [0; 2],
            }),
        };
        trouble.is_past = false;
        (trouble.last_time, trouble.last_call) = (step.call.ended, activity.calls);
        trouble.said_before = [activity.words.errors.place(), activity.words.output.place()];
        activity.troubles.add(trouble);
    }

    pub(super) fn note_failed_path(
        &mut self,
        step: Step,
        error: i32,
        path: &[u8],
        other: Option<&[u8]>,
    ) {
        let (kind, name) = (step.shape.kind, last_part(path));
        let creates = kind == Kind::Create || kind == Kind::Open && creation(step.call).0;
        let is_hidden = || memmem::find(path, b"/.").is_some();
        let weight = match error {
            // This is how a program asks whether a path is a link, or has an attribute.
            EINVAL | ENODATA | EOPNOTSUPP if kind == Kind::Probe => return,
            EINTR => return,
            _ if is_exhaustion(error) => Weight::Grave,
            _ if is_optional(path)
                || error == EEXIST
                || kind == Kind::Remove && is_absence(error) =>
            {
                Weight::Routine
            }
            _ if is_refusal(error)
                && matches!(kind, Kind::Open | Kind::Exec | Kind::Rename)
                && !is_hidden() =>
            {
                Weight::Grave
            }
            _ => Weight::Usual,
        };
        let is_missing = is_absence(error) && !creates && other.is_none();
        let failure = Failure {
            kind: if is_absence(error) { FindingKind::NotFound } else { kind_of(error) },
            topic: Topic::Path,
            error,
            name,
            place: Some(path),
            weight,
        };
        self.note_failure(step, failure, || {
            let verb = match kind {
                _ if is_missing => return String::new(),
                _ if creates && other.is_none() => "create",
                Kind::Open => "open",
                Kind::Exec => "run",
                Kind::Remove => "remove",
                Kind::Probe => "look at",
                _ => step.call.call.name,
            };
            let to = other.map(|other| format!(" to {}", harmless(other))).unwrap_or_default();
            format!("{verb} {}{to}", harmless(path))
        });
    }

    pub(super) fn note_failed_bind(&mut self, step: Step, error: i32, address: &Address) {
        let is_grave = address.protocol == "TCP" && matches!(error, EADDRINUSE | EACCES);
        let failure = Failure {
            kind: if is_refusal(error) { FindingKind::Denied } else { FindingKind::Connection },
            topic: Topic::Port,
            error,
            name: &name_of(address),
            place: None,
            weight: if is_grave { Weight::Grave } else { Weight::Usual },
        };
        self.note_failure(step, failure, || format!("bind to {address}"));
    }

    pub(super) fn note_failed_connection(
        &mut self,
        step: Step,
        error: i32,
        id: PeerId,
        verb: &str,
    ) {
        let peer = &self.peers.all[id];
        let (address, title) = (&peer.address, peer.title());
        let weight = match address.protocol {
            // A resolver connects these only to learn the route, and clients come and go.
            "UDP" => Weight::Routine,
            _ if peer.direction == super::peers::Direction::In || is_optional(title.as_bytes()) => {
                Weight::Routine
            }
            "TCP" if verb == "connect to" || error == ETIMEDOUT => Weight::Grave,
            _ => Weight::Usual,
        };
        let kind = if is_refusal(error) { FindingKind::Denied } else { FindingKind::Connection };
        let failure = Failure {
            kind,
            topic: Topic::Peer(id),
            error,
            name: &name_of(address),
            place: None,
            weight,
        };
        // Nothing but their name tells that the words are about these, and not about a file.
        if weight > Weight::Routine || !is_absence(error) {
            self.note_failure(step, failure, || format!("{verb} {title}"));
        }
    }

    pub(super) fn note_failed_lookup(
        &mut self,
        step: Step,
        name: &[u8],
        server: PeerId,
        objection: &str,
    ) {
        let server = self.peers.all[server].address.to_string();
        // Most addresses have no name.
        let weight = if name.ends_with(b".arpa") { Weight::Routine } else { Weight::Grave };
        let failure = Failure {
            kind: FindingKind::Connection,
            topic: Topic::Lookup,
            error: 0,
            name,
            place: None,
            weight,
        };
        self.note_failure(step, failure, || {
            format!("look up {} (the name server {server} {objection})", harmless(name))
        });
    }

    /// Takes the failures that have neither a path nor a peer.
    pub(super) fn note_error(&mut self, step: Step, error: i32) {
        let (call, kind) = (step.call, step.shape.kind);
        let is_expected =
            matches!(error, EINTR | EINPROGRESS | ENOTTY | ESPIPE | ECHILD | ENOENT | ENODATA)
                || error == EAGAIN && !matches!(kind, Kind::Fork | Kind::Control)
                || matches!(kind, Kind::Futex | Kind::Connect | Kind::Bind);
        if is_expected {
            return;
        }
        let number = step.shape.files[0].and(step.descriptor());
        if kind == Kind::Transfer
            && number.is_some_and(|it| self.descriptors(step.process).peer_of(it).is_some())
        {
            return;
        }
        let file = number.and_then(|number| call.at_entry.descriptor(number));
        let is_on_disk = file.is_some_and(|it| {
            super::descriptors::file_type(it) == S_IFREG && !is_optional(&it.name)
        });
        let weight = match (kind, error) {
            (Kind::Fork, EAGAIN | ENOMEM) | (_, EMFILE | ENFILE) => Weight::Grave,
            (Kind::Transfer | Kind::Sync, EIO) if is_on_disk => Weight::Grave,
            _ if is_exhaustion(error) && is_on_disk => Weight::Grave,
            (Kind::Control, EAGAIN | EACCES | EDEADLK) | (_, EPERM | EACCES | ENOMEM | ENOSPC) => {
                Weight::Usual
            }
            _ => Weight::Routine,
        };
        let path = file.map(|it| &it.name[..]).filter(|name| name.starts_with(b"/"));
        let failure = Failure {
            kind: if kind == Kind::Fork && error == EAGAIN {
                FindingKind::Denied
            } else {
                kind_of(error)
            },
            topic: Topic::Call,
            error,
            name: path.map_or(call.call.name.as_bytes(), last_part),
            place: None,
            weight,
        };
        self.note_failure(step, failure, || {
            let object = file.map(crate::phrases::label);
            match (kind, step.shape.files, object) {
                (Kind::Fork, ..) => "start a process or thread".into(),
                (Kind::Control, _, Some(object)) if matches!(error, EAGAIN | EDEADLK) => {
                    format!("lock {object}")
                }
                (_, [Some((_, Some(sysbeam_abi::Flow::Read))), None], Some(object)) => {
                    format!("read from {object}")
                }
                (_, [Some((_, Some(_))), None], Some(object)) => format!("write to {object}"),
                (_, [_, None], Some(object)) => format!("complete {} on {object}", call.call.name),
                _ => format!("complete {}", call.call.name),
            }
        });
    }

    /// At the end of a process, or of the trace.
    pub(super) fn judge_troubles(
        &mut self,
        id: ProcessId,
        troubles: Troubles,
        words: &Words,
        calls: u64,
    ) {
        let process = &mut self.processes[id];
        let has_failed = process.has_failed();
        if has_failed {
            let is_killed = matches!(process.ending, Some(Ending::Killed { .. }));
            let fate = process.fate();
            fate.blame = troubles.blame(words, calls).filter(|it| !is_killed || it.fit > Fit::Last);
            (fate.last_words, fate.are_words_diverted) =
                (words.errors.last_lines(), words.are_errors_diverted);
        }
        // A child that cannot run its program leaves it to its parent to say so.
        let is_failed_launch = has_failed && !process.has_executed && words.errors.place() == 0;
        if let Some(parent) = process.parent.filter(|_| is_failed_launch)
            && let Some((_, trouble)) = troubles.all.back().filter(|(_, it)| it.first.call.executes)
            && self.processes[parent].ended.is_none()
        {
            let activity = self.processes[parent].activity();
            let said_before = [activity.words.errors.place(), activity.words.output.place()];
            let trouble = Trouble {
                process: parent,
                last_call: activity.calls,
                said_before,
                ..(**trouble).clone()
            };
            activity.troubles.add(trouble.into());
            self.processes[id].fate().is_failed_launch = true;
            return;
        }
        for (_, trouble) in troubles.all {
            // A parent that diverts a child's errors expects that it may fail.
            let is_expected =
                has_failed && trouble.is_complaint_diverted && trouble.weight < Weight::Grave;
            if !trouble.is_reportable() || is_expected {
                continue;
            }
            let is_same = |it: &&mut Trouble| {
                (it.topic, it.error) == (trouble.topic, trouble.error)
                    && it.name == trouble.name
                    && it.places == trouble.places
            };
            if let Some(known) = self.troubles.iter_mut().find(is_same) {
                (known.count, known.last_time) =
                    (known.count + trouble.count, known.last_time.max(trouble.last_time));
            } else if self.troubles.len() < MOST_IN_ALL {
                self.troubles.push(*trouble);
            } else {
                self.note_full("failures");
            }
        }
    }
}
