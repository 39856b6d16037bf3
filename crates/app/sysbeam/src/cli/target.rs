//! perf's options for what is traced.

use std::ffi::OsString;
use std::path::PathBuf;

use sysbeam_host::{Command, CpuList, Identity, Target};
use sysbeam_text::Error;

use super::values::{self, Ids};

// The recording that `trace` and `explain` read in place of a target.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Target")]
pub struct InputArgs {
    /// Read a recording in place of tracing; - is standard input
    #[arg(short, long, value_name = "FILE", conflicts_with = "BufferArgs")]
    pub input: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Target")]
pub struct TargetArgs {
    /// Running processes, with all their threads
    #[arg(short, long, value_name = "PIDS", value_parser = values::ids)]
    pid: Vec<Ids>,

    /// Running threads
    #[arg(short, long, value_name = "TIDS", value_parser = values::ids)]
    tid: Vec<Ids>,

    /// Everything that runs with this real user id
    #[arg(short, long, value_name = "USER")]
    uid: Option<String>,

    /// Every call that begins on these CPUs, such as 0,2-3
    #[arg(short = 'C', long, value_name = "CPUS")]
    cpu: Option<String>,

    /// The whole system; the default without a command or another target
    #[arg(short, long)]
    all_cpus: bool,

    /// Do not follow new threads and child processes
    #[arg(long)]
    no_inherit: bool,

    /// Start the command as this user
    #[arg(long, value_name = "USER", requires = "command")]
    run_as: Option<String>,

    /// The command to trace; beside another target, it only sets how long the trace lasts
    #[arg(value_name = "COMMAND", trailing_var_arg = true, help_heading = None)]
    pub command: Vec<OsString>,
}

fn flatten(lists: &[Ids]) -> Vec<u32> {
    lists.iter().flat_map(|ids| ids.0.iter().copied()).collect()
}

impl TargetArgs {
    fn attaches(&self) -> bool {
        !self.pid.is_empty() || !self.tid.is_empty()
    }

    fn check_conflicts(&self) -> Result<(), Error> {
        let tasks = (self.attaches(), "-p or -t");
        let (user, cpus, all) =
            ((self.uid.is_some(), "-u"), (self.cpu.is_some(), "-C"), (self.all_cpus, "-a"));
        let pairs = [(tasks, cpus), (tasks, user), (tasks, all), (user, cpus), (user, all)];
        match pairs.into_iter().find(|(first, second)| first.0 && second.0) {
            Some(((_, first), (_, second))) => Err(Error::usage(format!(
                "{first} and {second} each choose what is traced, and conflict; give only one of them"
            ))),
            None => Ok(()),
        }
    }

    pub fn resolve(&self) -> Result<Target, Error> {
        self.check_conflicts()?;
        let identity = self.run_as.as_deref().map(Identity::named).transpose()?;
        let is_wide = self.all_cpus || self.uid.is_some() || self.cpu.is_some();
        let target = Target {
            processes: flatten(&self.pid),
            threads: flatten(&self.tid),
            user: self.uid.as_deref().map(Identity::named).transpose()?.map(|user| user.uid),
            cpus: self.cpu.as_deref().map(CpuList::online).transpose()?,
            inherit: !self.no_inherit,
            command_is_timer: is_wide || self.attaches(),
            command: Command::find(&self.command)?.map(|command| Command { identity, ..command }),
            ..Target::default()
        };
        if self.no_inherit && target.is_open_ended() {
            return Err(Error::usage(
                "--no-inherit needs a command, -p or -t as the target; this one takes in new tasks by itself",
            ));
        }
        Ok(target)
    }
}
