//! The options that choose by descriptor, path, outcome and signal.

use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;

use sysbeam_abi::names;
use sysbeam_filter::{Criteria, NamedFiles};
use sysbeam_output::strace::NumberSet;
use sysbeam_text::printable;

use super::args::{FilterArgs, StraceArgs};
use super::checks::warn;
use super::values::{Message, Status};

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

impl StraceArgs {
    pub fn criteria(&self) -> Criteria {
        use sysbeam_filter::Status::*;
        let (filter, quiet) = (&self.filter, self.quiet());
        let files = filter.looks_at_files().then(|| {
            let descriptors = filter.trace_fds.clone().unwrap_or_default();
            let is_live = self.target.input.is_none();
            Rc::new(NamedFiles {
                has_descriptor: Box::new(move |number| descriptors.contains(number)),
                paths: filter.paths(Message::PathResolution.is_in(&quiet), is_live),
            })
        });
        let statuses = filter.statuses().map(|set| {
            let all = [
                (Status::Successful, Successful),
                (Status::Failed, Failed),
                (Status::Unfinished, Unfinished),
                (Status::Detached, Detached),
            ];
            all.into_iter().filter(|it| it.0.is_in(&set)).map(|it| it.1).collect()
        });
        let signals = filter.signals();
        let hidden_signals =
            Vec::from_iter((1..=names::MAX_SIGNAL).filter(|&it| !signals.contains(it)));
        // The text sink must know of every exit, and leaves them out itself.
        let filters_exits = !self.output.format().is_text();
        Criteria {
            statuses,
            files,
            hidden_deaths: if filters_exits { hidden_signals.clone() } else { Vec::new() },
            hidden_signals,
            hides_exits: filters_exits && Message::Exit.is_in(&quiet),
            tests_statuses_late: self.flight.has_trigger(),
            ..Criteria::default()
        }
    }
}
