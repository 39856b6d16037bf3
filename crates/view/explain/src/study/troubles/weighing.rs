//! Says what each failed call was about, and how grave that is.

use std::hash::BuildHasher;

use libc::*;
use memchr::memmem;
use rustc_hash::FxBuildHasher;
use sysbeam_text::harmless;

use super::{Topic, Trouble, Weight, is_exhaustion, is_optional, last_part, name_of};
use crate::finding::FindingKind;
use crate::study::descriptors::file_type;
use crate::study::files::{creation, is_absence, is_refusal, lacks_interpreter};
use crate::study::kinds::Kind;
use crate::study::peers::{Address, Direction, PeerId};
use crate::study::{Step, Study};

fn kind_of(error: i32) -> FindingKind {
    match error {
        _ if is_refusal(error) || matches!(error, EMFILE | EFBIG) => FindingKind::Denied,
        _ => FindingKind::Failed,
    }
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
                && it.error == error
                && (kind != FindingKind::NotFound
                    || (it.weight == Weight::Grave) == (weight == Weight::Grave))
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

    pub fn note_failed_path(&mut self, step: Step, error: i32, path: &[u8], other: Option<&[u8]>) {
        let (kind, name) = (step.shape.kind, last_part(path));
        let creates = kind == Kind::Create || kind == Kind::Open && creation(step.call).0;
        let is_hidden = || memmem::find(path, b"/.").is_some();
        let lacks_interpreter = lacks_interpreter(step.call);
        let weight = match error {
            // This is how a program asks whether a path is a link, or has an attribute.
            EINVAL | ENODATA | EOPNOTSUPP if kind == Kind::Probe => return,
            EINTR => return,
            _ if is_exhaustion(error) || lacks_interpreter => Weight::Grave,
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
        let is_missing = error == ENOENT && !creates && other.is_none() && !lacks_interpreter;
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

    pub fn note_failed_bind(&mut self, step: Step, error: i32, address: &Address) {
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

    pub fn note_failed_connection(&mut self, step: Step, error: i32, id: PeerId, verb: &str) {
        let peer = &self.peers.all[id];
        let (address, title) = (&peer.address, peer.title());
        let weight = match address.protocol {
            // A resolver connects these only to learn the route, and clients come and go.
            "UDP" => Weight::Routine,
            _ if peer.direction == Direction::In || is_optional(title.as_bytes()) => {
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

    pub fn note_failed_lookup(&mut self, step: Step, name: &[u8], server: PeerId, objection: &str) {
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
    pub fn note_error(&mut self, step: Step, error: i32) {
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
        let is_on_disk = file.is_some_and(|it| file_type(it) == S_IFREG && !is_optional(&it.name));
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
}
