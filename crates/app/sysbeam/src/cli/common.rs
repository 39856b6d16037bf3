//! The options that `trace`, `strace`, `trace record` and `top` all have.
//!
//! An option that is declared here is read by `run`, so no command has to know of it. Its short
//! form, if any, must be free in both perf trace and strace.

use std::time::Duration;

use sysbeam_filter::Criteria;
use sysbeam_host::Target;

use super::buffers::BufferArgs;
use super::values::{self, Ids};

#[derive(Clone, Debug, Default, clap::Args)]
pub struct CommonArgs {
    #[command(flatten)]
    target: CommonTargetArgs,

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

    /// Narrows what a command's own options have chosen.
    pub fn narrow(&self, target: &mut Target, criteria: &mut Criteria) {
        target.excluded.extend(self.target.filter_pids.iter().flat_map(|ids| &ids.0));
        criteria.longer_than = self.duration.unwrap_or_default();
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
    /// Leave out these processes or threads
    #[arg(long, value_name = "PIDS", value_parser = values::ids)]
    filter_pids: Vec<Ids>,
}
