//! The filters that run in user space: by descriptor, path, outcome and signal.

use std::fmt;
use std::os::unix::ffi::OsStrExt;

use sysbeam_abi::Name;
use sysbeam_decode::{
    Bracket, Descriptor, Detail, Dialect, Ending, Filter, FlagPart, Invocation, Outcome, Quoted,
    Radix, Session, Signal, TaskExit, Verdict, Visitor, Walker,
};
use sysbeam_filter::{lacks_a_descriptor, lacks_a_path};
use sysbeam_output::printable;
use sysbeam_output::strace::NumberSet;

use super::args::{FilterArgs, StraceArgs};
use super::checks::warn;
use super::values::{Message, Status};
use crate::cli::output::Format;

pub struct StraceFilter {
    descriptors: Option<NumberSet>,
    paths: Vec<Vec<u8>>,
    statuses: Option<NumberSet>,
    signals: NumberSet,
    /// The text sink must know of every exit, and leaves them out itself.
    filters_exits: bool,
    hides_exits: bool,
    session: Session,
    undecided: u64,
}

impl FilterArgs {
    /// Whether calls are chosen by the descriptors and paths that they take.
    pub fn looks_at_files(&self) -> bool {
        self.trace_fds.is_some() || !self.trace_path.is_empty()
    }

    pub fn statuses(&self) -> Option<NumberSet> {
        let only = |status: Status| NumberSet { listed: vec![status as u32], is_inverted: false };
        (self.status.clone().filter(|set| *set != NumberSet::all()))
            .or(self.successful_only.then(|| only(Status::Successful)))
            .or(self.failed_only.then(|| only(Status::Failed)))
    }

    pub fn signals(&self) -> NumberSet {
        self.signal.clone().unwrap_or_else(NumberSet::all)
    }

    /// Each path as it was given, and as a descriptor would have it.
    fn paths(&self, is_quiet: bool, is_live: bool) -> Vec<Vec<u8>> {
        let mut paths = Vec::new();
        for path in &self.trace_path {
            let given = path.as_os_str().as_bytes();
            paths.push(given.to_vec());
            let Some(real) = path.canonicalize().ok().filter(|_| is_live) else { continue };
            let real = real.as_os_str().as_bytes();
            if real != given && !is_quiet {
                warn(&format!(
                    "Requested path \"{}\" resolved into \"{}\"",
                    printable(given),
                    printable(real)
                ));
            }
            paths.push(real.to_vec());
        }
        paths
    }
}

impl StraceFilter {
    pub fn new(args: &StraceArgs) -> StraceFilter {
        StraceFilter::build(args, Message::PathResolution.is_in(&args.quiet()))
    }

    /// A second filter, which does not repeat what the first has said.
    pub fn quietly(args: &StraceArgs) -> StraceFilter {
        StraceFilter::build(args, true)
    }

    fn build(args: &StraceArgs, is_quiet: bool) -> StraceFilter {
        let (filter, quiet) = (&args.filter, args.quiet());
        StraceFilter {
            descriptors: filter.trace_fds.clone(),
            paths: filter.paths(is_quiet, args.target.input.is_none()),
            statuses: filter.statuses(),
            signals: filter.signals(),
            filters_exits: args.output.format() != Format::Text,
            hides_exits: Message::Exit.is_in(&quiet),
            session: Session::default(),
            undecided: 0,
        }
    }

    /// None if that depends on what was not captured, or not yet.
    fn takes_wanted_file(&self, call: &Invocation) -> Option<bool> {
        if self.descriptors.is_none() && self.paths.is_empty() {
            return Some(true);
        }
        let mut search = Search { filter: self, has_found: false };
        let detail = Detail { verbose: true, ..Detail::with_limit(u64::MAX) };
        let mut walker = Walker::new(call, &self.session, detail, &mut search);
        for field in call.call.arguments.shown_fields() {
            if walker.has(field) {
                walker.argument(field);
            }
        }
        let is_partial = || {
            lacks_a_descriptor(call, &self.session)
                || !self.paths.is_empty() && lacks_a_path(call, &self.session)
        };
        (search.has_found || !is_partial()).then_some(search.has_found)
    }
}

impl Filter for StraceFilter {
    fn at_entry(&mut self, call: &Invocation) -> Verdict {
        match self.takes_wanted_file(call) {
            Some(true) if self.statuses.is_none() => Verdict::Keep,
            // A path that could not be read yet may come with the exit.
            Some(false) if !call.is_incomplete() => Verdict::Drop,
            _ => Verdict::Wait,
        }
    }

    fn keeps_call(&mut self, call: &Invocation) -> bool {
        let status = match call.outcome {
            Outcome::Returned(_) => Status::Successful,
            Outcome::Failed(_) | Outcome::Interrupted(_) => Status::Failed,
            Outcome::NeverReturned => Status::Unfinished,
            Outcome::Detached => Status::Detached,
            Outcome::Pending => Status::Unavailable,
        };
        if self.statuses.as_ref().is_some_and(|statuses| !status.is_in(statuses)) {
            return false;
        }
        let is_wanted = self.takes_wanted_file(call);
        self.undecided += u64::from(is_wanted.is_none());
        is_wanted == Some(true)
    }

    fn undecided(&self) -> u64 {
        self.undecided
    }

    fn keeps_signal(&mut self, signal: &Signal) -> bool {
        self.signals.contains(signal.number)
    }

    fn keeps_exit(&mut self, exit: &TaskExit) -> bool {
        !self.filters_exits
            || match exit.ending {
                Ending::Exited(_) => !self.hides_exits,
                Ending::Killed { signal, .. } => self.signals.contains(signal),
            }
    }

    fn can_drop(&self) -> bool {
        let drops_calls =
            self.descriptors.is_some() || !self.paths.is_empty() || self.statuses.is_some();
        drops_calls || self.hides_exits || self.signals != NumberSet::all()
    }
}

/// Looks among a call's values for a descriptor or a path that is wanted.
struct Search<'a> {
    filter: &'a StraceFilter,
    has_found: bool,
}

impl Search<'_> {
    fn path(&mut self, path: &[u8]) {
        self.has_found |= self.filter.paths.iter().any(|wanted| wanted == path);
    }
}

impl Visitor for Search<'_> {
    fn dialect(&self) -> Dialect {
        Dialect::Structured
    }

    fn bytes(&mut self, quoted: Quoted) {
        if quoted.is_path && !quoted.cut {
            self.path(quoted.bytes);
        }
    }

    fn descriptor(&mut self, number: i32, _: bool, name: Option<&Descriptor>) {
        let Ok(number) = u32::try_from(number) else { return };
        self.has_found |= self.filter.descriptors.as_ref().is_some_and(|set| set.contains(number));
        name.into_iter().for_each(|descriptor| self.path(&descriptor.name));
    }

    fn open(&mut self, _: Bracket) {}
    fn close(&mut self, _: Bracket) {}
    fn field(&mut self, _: &str) {}
    fn item(&mut self) {}
    fn arrow(&mut self) {}
    fn ellipsis(&mut self) {}
    fn signed(&mut self, _: i64) {}
    fn unsigned(&mut self, _: u64, _: Radix) {}
    fn address(&mut self, _: u64) {}
    fn unreadable(&mut self, _: u64) {}
    fn constant(&mut self, _: Name, _: u64, _: Radix) {}
    fn unknown(&mut self, _: u64, _: &str) {}
    fn flags(&mut self, _: u64, _: Radix, _: &[FlagPart]) {}
    fn pid(&mut self, _: i32) {}
    fn word(&mut self, _: fmt::Arguments) {}
    fn syntax(&mut self, _: &str) {}
    fn comment(&mut self, _: fmt::Arguments) {}
}
