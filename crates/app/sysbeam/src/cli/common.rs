//! The options that `trace`, `strace`, `trace record` and `top` all have.
//!
//! An option that is declared here is read by `run`, so no command has to know of it. Its short
//! form, if any, must be free in both perf trace and strace.

use std::time::Duration;

use sysbeam_filter::Criteria;
use sysbeam_host::Target;
use sysbeam_text::Error;

use super::buffers::BufferArgs;
use super::follow::{FutureArgs, ServiceArgs};
use super::values::{self, Ids};

#[derive(Clone, Debug, Default, clap::Args)]
pub struct CommonArgs {
    #[command(flatten)]
    target: CommonTargetArgs,

    #[command(flatten)]
    future: FutureArgs,

    /// Only calls that take longer: milliseconds, or a time such as 50us or 2s
    #[arg(long, value_name = "TIME", value_parser = values::milliseconds, help_heading = "Filters")]
    duration: Option<Duration>,

    #[command(flatten)]
    pub buffers: BufferArgs,
}

impl CommonArgs {
    /// For `record`, which traces no calls and has its own buffers.
    pub fn of_target(target: CommonTargetArgs) -> CommonArgs {
        CommonArgs { target, ..CommonArgs::default() }
    }

    /// What these options name that can be a target by itself, such as "a unit".
    pub fn own_target(&self) -> Option<&'static str> {
        self.target.services.own_target(&self.future)
    }

    pub fn has_services(&self) -> bool {
        self.target.services.option().is_some()
    }

    pub fn has_children(&self) -> bool {
        self.target.services.has_children()
    }

    /// Finds the programs and services that are named. Returns what the user is to be told.
    pub fn follow(&self, target: &mut Target) -> Result<Vec<String>, Error> {
        self.target.services.apply(&self.future, target)
    }

    /// Narrows what a command's own options have chosen.
    pub fn narrow(&self, target: &mut Target, criteria: &mut Criteria) {
        target.excluded.extend(self.target.filter_pids.iter().flat_map(|ids| &ids.0));
        criteria.longer_than = self.duration.unwrap_or_default();
    }

    /// Whether they leave out calls or tasks.
    pub fn narrows(&self) -> bool {
        self.filters_calls() || !self.target.filter_pids.is_empty()
    }

    pub fn filters_calls(&self) -> bool {
        let mut criteria = Criteria::default();
        self.narrow(&mut Target::default(), &mut criteria);
        !criteria.is_empty()
    }
}

/// `record` has these too.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Target")]
pub struct CommonTargetArgs {
    #[command(flatten)]
    services: ServiceArgs,

    /// Leave out these processes or threads
    #[arg(long, value_name = "PIDS", value_parser = values::ids)]
    filter_pids: Vec<Ids>,
}
