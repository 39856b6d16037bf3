//! Gathers the facts of a run, without what differs in every run.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use sysbeam_abi::{AT_FDCWD, Flow};
use sysbeam_decode::{Ending, Exec, Invocation, TaskExit};
use sysbeam_text::harmless;

use crate::finding::Evidence;
use crate::phrases;
use crate::study::descriptors::file_type;
use crate::study::files::{argument, creation};
use crate::study::kinds::Kind;
use crate::study::peers::{Address, FIRST_EPHEMERAL_PORT};
use crate::study::processes::Process;
use crate::study::{Step, Study};

const MOST_FACTS: usize = 200_000;
const MOST_OUTCOMES: usize = 8;
const MOST_SAMPLES: usize = 5000;
/// As much of a file's start as every recording has by default.
pub const COMPARED_BYTES: u64 = 32;
const TEMPORARY_FOLDERS: [&[u8]; 3] = [b"/tmp/", b"/var/tmp/", b"/dev/shm/"];
pub const DONE: &str = "ok";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Area {
    Results,
    Programs,
    Files,
    Peers,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Deed {
    pub area: Area,
    pub program: Rc<str>,
    /// Such as `open /etc/hosts`.
    pub what: String,
}

/// One way in which a deed went.
pub struct Outcome {
    pub text: String,
    /// The start of a file's content, if that is what was read.
    pub data: Vec<u8>,
    /// Since the start, when it first went so.
    pub time: u64,
    pub evidence: Option<Evidence>,
}

#[derive(Default)]
pub struct Facts {
    pub deeds: FxHashMap<Deed, Vec<Outcome>>,
    /// The good run's, while the other is read.
    pub good: Option<Rc<Study>>,
    /// Names that the run has made up.
    made_up: FxHashSet<Vec<u8>>,
    pids: FxHashSet<u32>,
    /// By process and descriptor, the files that are open and not yet read, by their plain names.
    unread: FxHashMap<(usize, i32), String>,
    samples: usize,
    pub is_full: bool,
}

/// Whether a name has a part that `mkstemp` or its like could have made.
fn looks_random(name: &[u8]) -> bool {
    let is_mixed = |word: &[u8]| {
        let kinds = [u8::is_ascii_digit, u8::is_ascii_uppercase, u8::is_ascii_lowercase];
        word.len() >= 6 && kinds.iter().filter(|is_kind| word[1..].iter().any(is_kind)).count() > 1
    };
    name.starts_with(b"tmp") || name.split(|byte| !byte.is_ascii_alphanumeric()).any(is_mixed)
}

fn has_uuid(name: &[u8]) -> bool {
    let fits = |(at, byte): (usize, &u8)| match at {
        8 | 13 | 18 | 23 => *byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    };
    name.windows(36).any(|part| part.iter().enumerate().all(fits))
}

impl Facts {
    pub fn against(good: Option<Rc<Study>>) -> Facts {
        Facts { good, ..Facts::default() }
    }

    /// A path or an argument without what differs from run to run.
    fn plain(&self, text: &[u8]) -> String {
        let mut out = Vec::new();
        for part in text.split_inclusive(|byte| matches!(byte, b'/' | b'=')) {
            let name = part.strip_suffix(b"/").or(part.strip_suffix(b"=")).unwrap_or(part);
            let is_temporary = TEMPORARY_FOLDERS.iter().any(|folder| out.ends_with(folder));
            if self.made_up.contains(name) || is_temporary && looks_random(name) || has_uuid(name) {
                out.extend(b"<temporary>");
            } else {
                for word in
                    name.chunk_by(|a, b| a.is_ascii_alphanumeric() == b.is_ascii_alphanumeric())
                {
                    let is_hash = word.len() >= 8
                        && word.iter().all(u8::is_ascii_hexdigit)
                        && word.iter().any(u8::is_ascii_digit);
                    let pid = str::from_utf8(word).ok().and_then(|word| word.parse().ok());
                    // The small ids of a PID namespace are like any other number.
                    let is_id = pid.is_some_and(|id| {
                        id > 99 && self.pids.contains(&id)
                            || out.starts_with(b"/proc/")
                            || out.ends_with(b"/pts/")
                            || out.ends_with(b"/fd/")
                    });
                    out.extend(if is_hash || is_id { b"<n>" } else { word });
                }
            }
            out.extend(&part[name.len()..]);
        }
        harmless(out)
    }

    fn add(
        &mut self,
        deed: Deed,
        text: &str,
        data: &[u8],
        time: u64,
        evidence: impl FnOnce() -> Option<Evidence>,
    ) {
        if self.deeds.len() == MOST_FACTS && !self.deeds.contains_key(&deed) {
            return self.is_full = true;
        }
        let good = self.good.as_ref().and_then(|good| good.facts.as_ref());
        let is_news = good.is_some_and(|good| {
            good.deeds.get(&deed).is_none_or(|all| !all.iter().any(|it| it.is(text, data)))
        });
        let outcomes = self.deeds.entry(deed).or_default();
        if outcomes.len() < MOST_OUTCOMES && !outcomes.iter().any(|it| it.is(text, data)) {
            self.samples += usize::from(is_news);
            let evidence = (is_news && self.samples < MOST_SAMPLES).then(evidence).flatten();
            outcomes.push(Outcome { text: text.into(), data: data.into(), time, evidence });
        }
    }

    /// Learns the name that a call makes up. Returns whether its path is right in a folder for such names.
    fn note_names(&mut self, call: &Invocation, kind: Kind) -> bool {
        let Some(path) = call.paths().last().and_then(|it| it.given) else { return false };
        let name = path.rsplit(|byte| *byte == b'/').next().unwrap_or(path);
        let is_temporary = TEMPORARY_FOLDERS.contains(&&path[..path.len() - name.len()]);
        let is_private = argument(call, "mode").is_some_and(|mode| mode & 0o077 == 0);
        let is_new = kind == Kind::Create || kind == Kind::Open && creation(call).1;
        let is_made_up = (is_private || is_temporary) && name.len() >= 8 || looks_random(name);
        if is_new && is_made_up && self.made_up.len() < MOST_FACTS {
            self.made_up.insert(name.into());
        }
        is_temporary
            && name
                .rsplit(|byte| matches!(byte, b'.' | b'-'))
                .next()
                .is_some_and(|it| it.len() >= 6)
    }

    pub fn note_call(&mut self, study: &Study, step: Step) {
        let (call, kind) = (step.call, step.shape.kind);
        let deed =
            |area, what| Deed { area, program: study.processes[step.process].name.clone(), what };
        let sample = || Some(call.into());
        if kind == Kind::Fork || self.pids.is_empty() {
            self.pids
                .extend([call.task.pid].into_iter().chain(step.result().map(|pid| pid as u32)));
        }
        if let Some(path) = kind.has_path().then(|| call.paths().next()).flatten()
            && let Some(given @ [_, ..]) = path.given
            && (step.result().is_some() || step.error().is_some())
        {
            if self.note_names(call, kind) && step.error().is_some() && kind == Kind::Probe {
                // A name is tried before it is made up.
                return;
            }
            // The two runs may have had folders of their own.
            let path = self
                .plain(&path.absolute().filter(|_| path.from != AT_FDCWD).unwrap_or(given.into()));
            let verb = match kind {
                Kind::Exec if step.error().is_none() => return,
                Kind::Exec => "run",
                Kind::Open if creation(call).0 => "create",
                Kind::Open => "open",
                Kind::Probe
                    if step
                        .error()
                        .is_some_and(|it| matches!(it, libc::EINVAL | libc::ENODATA)) =>
                {
                    return;
                }
                Kind::Probe => "look for",
                Kind::Remove => "remove",
                _ => call.call.name,
            };
            if let (Kind::Open, Some(number)) = (kind, step.result()) {
                match verb == "open"
                    && !path.starts_with("/proc/")
                    && !path.starts_with("/sys/")
                    && self.unread.len() < MOST_FACTS
                {
                    true => self.unread.insert((step.process, number as i32), path.clone()),
                    false => self.unread.remove(&(step.process, number as i32)),
                };
            }
            let outcome = step.error().map_or(DONE.into(), phrases::error_name);
            return self.add(
                deed(Area::Files, format!("{verb} {path}")),
                &outcome,
                &[],
                call.entered,
                sample,
            );
        }
        let unread = matches!(kind, Kind::Transfer | Kind::Close)
            .then(|| self.unread.remove(&(step.process, step.descriptor()?)))
            .flatten();
        if let Some(path) = unread
            && let (Some(size), [Some((_, Some(Flow::Read))), None]) =
                (step.result(), step.shape.files)
            && let Some(file) =
                step.descriptor().and_then(|number| call.at_entry.descriptor(number))
            && file_type(file) == libc::S_IFREG
            && study.files.get(&file.name[..]).is_none_or(|it| !it.was_written)
            && !["/proc/", "/sys/"].iter().any(|it| file.name.starts_with(it.as_bytes()))
        {
            let data = call.at_exit.read(call.registers[1], size.min(COMPARED_BYTES));
            let outcome = format!("{} at first", phrases::count(size, "byte"));
            self.add(
                deed(Area::Files, format!("read {path}")),
                &outcome,
                data,
                call.entered,
                sample,
            );
        }
        // These depend on who is first.
        use libc::{
            EAGAIN, EBADF, ECHILD, ECONNRESET, EEXIST, EINTR, ENOENT, ENOTCONN, ENOTTY, EPIPE,
            ESPIPE, ESRCH,
        };
        let is_chance = |error| {
            matches!(
                error,
                EAGAIN
                    | EINTR
                    | ECHILD
                    | ESRCH
                    | ENOTTY
                    | ESPIPE
                    | EPIPE
                    | ECONNRESET
                    | ENOTCONN
                    | EEXIST
                    | ENOENT
                    | EBADF
            )
        };
        if let Some(error) = step
            .error()
            .filter(|it| !is_chance(*it) && !matches!(kind, Kind::Futex | Kind::Connect))
        {
            self.add(
                deed(Area::Results, format!("call {}", call.call.name)),
                &phrases::error_name(error),
                &[],
                call.entered,
                sample,
            );
        }
    }

    pub fn note_connect(
        &mut self,
        process: &Process,
        call: &Invocation,
        address: &Address,
        error: Option<i32>,
    ) {
        let place = match address
            .port
            .filter(|port| *port >= FIRST_EPHEMERAL_PORT)
            .and(address.place.rsplit_once(':'))
        {
            Some((host, _)) => format!("{host}:<n>"),
            None => self.plain(address.place.as_bytes()),
        };
        let deed = Deed {
            area: Area::Peers,
            program: process.name.clone(),
            what: format!("connect to {place}"),
        };
        self.add(deed, &error.map_or(DONE.into(), phrases::error_name), &[], call.entered, || {
            Some(call.into())
        });
    }

    pub fn note_exec(&mut self, exec: &Exec) {
        self.pids.insert(exec.task.pid);
        let words = Vec::from_iter(exec.command_line.words().skip(1).map(|word| self.plain(word)));
        let what = format!("run {} {}", self.plain(exec.filename), words.join(" "));
        let deed = Deed { area: Area::Programs, program: "".into(), what: what.trim_end().into() };
        self.add(deed, DONE, &[], exec.time, || None);
    }

    pub fn note_exit(&mut self, process: &Process, exit: &TaskExit) {
        // Whether the reader of a pipe leaves first is chance.
        let ending = match exit.ending {
            Ending::Killed { signal, .. } if signal == libc::SIGPIPE as u32 => Ending::Exited(0),
            ending => ending,
        };
        let deed = Deed { area: Area::Results, program: process.name.clone(), what: "end".into() };
        self.add(deed, &phrases::ending(ending), &[], exit.time, || Some(Evidence::Exit(*exit)));
    }
}

impl Outcome {
    /// A recording without payloads has no data to compare.
    pub fn is(&self, text: &str, data: &[u8]) -> bool {
        self.text == text && self.data.iter().zip(data).all(|(a, b)| a == b)
    }
}
