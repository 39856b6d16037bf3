//! A recording in place of the live source, for both tracing commands.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use sysbeam_abi::Abi;
use sysbeam_filter::{CallFilter, Expression, Recorded};
use sysbeam_host::Target;
use sysbeam_perfevent::selector::Selector;
use sysbeam_recording::Replay;
use sysbeam_text::Error;

/// The events that a replay shows, each with its filter.
pub type ReplayedEvents = Vec<(Selector, Option<Expression>)>;

/// An open recording.
pub struct Input {
    pub source: Box<Replay>,
    /// `None` for all.
    pub events: Option<ReplayedEvents>,
    narrows_tasks: bool,
}

/// Whether the user gave an option, whose default a recording may otherwise replace.
pub fn is_given<T: clap::CommandFactory>(id: &str, arguments: &[OsString]) -> bool {
    let matches = T::command().no_binary_name(true).try_get_matches_from(arguments);
    matches.is_ok_and(|all| all.value_source(id) == Some(clap::parser::ValueSource::CommandLine))
}

pub fn refusal_of_target(what: &str) -> Error {
    Error::usage(format!(
        "a replay cannot take {what} as its target; -p chooses among the recorded processes"
    ))
}

/// Whether a replay without `-o` goes to standard output: someone at a terminal has piped it, as to a pager.
pub fn is_piped() -> bool {
    let is_pipe = |status: nix::sys::stat::FileStat| status.st_mode & libc::S_IFMT == libc::S_IFIFO;
    io::stderr().is_terminal() && nix::sys::stat::fstat(io::stdout()).is_ok_and(is_pipe)
}

impl Input {
    /// Opens `path`, for a trace that goes to `output`. Of `target`, only the lists of tasks apply.
    pub fn open(path: &Path, target: &Target, output: Option<&Path>) -> Result<Input, Error> {
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        if identity(path).is_some() && identity(path) == output.and_then(identity) {
            return Err(Error::usage(format!(
                "the output would replace the recording {}; name another file",
                path.display()
            )));
        }
        let live_only = [
            (target.command.is_some(), "a command"),
            (target.user.is_some(), "a user"),
            (target.cpus.is_some(), "CPUs (`sysbeam script --cpu` can)"),
        ];
        if let Some((_, what)) = live_only.iter().find(|(is_given, _)| *is_given) {
            return Err(refusal_of_target(what));
        }
        Ok(Input {
            source: Box::new(Replay::open(path, crate::messages::tell)?),
            events: None,
            narrows_tasks: false,
        })
    }

    /// Keeps only the tasks that `target` lists, if it lists any.
    pub fn narrow(&mut self, target: &Target) {
        if target.attaches() || !target.excluded.is_empty() {
            self.narrows_tasks = true;
            self.source.narrow(target);
        }
    }

    /// The ABIs by which to read the names of calls: the recording's, not this machine's.
    pub fn abis(&self) -> &'static [Abi] {
        self.source.abis()
    }

    /// Refuses to look for io_uring's requests where there can be none.
    pub fn check_requests(&self, are_asked_for: bool) -> Result<(), Error> {
        if are_asked_for && self.source.is_from_perf() {
            return Err(Error::usage(
                "this recording cannot have io_uring's requests; `sysbeam trace record` keeps them",
            ));
        }
        Ok(())
    }

    /// Adds the selection of calls and events to the filter that a live trace would have.
    pub fn filter(&mut self, filter: CallFilter) -> Result<CallFilter, Error> {
        let is_narrowed = self.narrows_tasks || self.source.is_from_perf();
        let recorded = Recorded::new(self.events.take(), self.source.first_records(), is_narrowed)?;
        Ok(filter.for_replay(recorded, self.abis()))
    }
}
