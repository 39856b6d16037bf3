//! From the options to what is traced.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use sysbeam_decode::Task;
use sysbeam_host::{Command, Daemon, Identity, Target};
use sysbeam_live::OnSignal;
use sysbeam_output::strace::AttachedThread;
use sysbeam_text::Error;

use super::args::{StraceArgs, TargetArgs};
use super::values::Interruptible;
use crate::config::Tracer;

/// Carries out `NAME=VALUE` or `NAME`.
fn change_variable(environment: &mut Vec<(OsString, OsString)>, change: &OsStr) {
    let mut parts = change.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    let (name, value) = (parts.next().unwrap_or_default(), parts.next());
    match (environment.iter_mut().find(|(known, _)| known == name), value) {
        (Some(variable), Some(value)) => variable.1 = value.into(),
        (None, Some(value)) => environment.push((name.into(), value.into())),
        (_, None) => environment.retain(|(known, _)| known != name),
    }
}

/// None if the thread has ended.
fn running_thread(tid: u32) -> Option<AttachedThread> {
    let status = fs::read(format!("/proc/{tid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
    let last_number = |name| field(name)?.rsplit('\t').next()?.parse().ok();
    let namespace =
        |of: &str| fs::metadata(format!("/proc/{of}/ns/pid")).map_or(0, |it| it.ino() as u32);
    let mut task = Task { pid: last_number("Tgid:")?, tid, ..Task::default() };
    let name = fs::read(format!("/proc/{tid}/comm")).ok()?;
    task.comm.iter_mut().zip(name.strip_suffix(b"\n")?).for_each(|(to, from)| *to = *from);
    let theirs = namespace(&tid.to_string());
    let pid_namespace = if theirs == namespace("self") { 0 } else { theirs };
    let own_tid = last_number("NSpid:").unwrap_or(tid);
    (!field("State:")?.starts_with(['Z', 'X'])).then_some(AttachedThread {
        task,
        own_tid,
        pid_namespace,
    })
}

impl TargetArgs {
    pub fn follows(&self) -> bool {
        self.follow_count > 0 || self.follow_forks
    }

    pub fn has_command(&self) -> bool {
        !self.command.is_empty() || self.replays_command
    }

    /// Those of `-p`, each once.
    pub fn ids(&self) -> Vec<u32> {
        let mut seen = std::collections::HashSet::new();
        self.attach.iter().flat_map(|ids| &ids.0).copied().filter(|&id| seen.insert(id)).collect()
    }

    /// For each id of `-p`, and each descendant if they are wanted, the threads that it stands for now.
    pub fn attached_threads(&self, with_descendants: bool) -> Vec<(u32, Vec<AttachedThread>)> {
        let threads_of = |id: u32| -> Vec<AttachedThread> {
            if !self.follows() {
                return running_thread(id).into_iter().collect();
            }
            sysbeam_host::procfs::threads_of(id).filter_map(running_thread).collect()
        };
        let mut ids = self.ids();
        if with_descendants {
            let descendants =
                sysbeam_host::procfs::descendants_of(&ids, std::process::id()).into_iter();
            ids.extend(Vec::from_iter(descendants.filter(|pid| !ids.contains(pid))));
        }
        // A recording's ids mean nothing on this machine.
        ids.into_iter().filter(|_| self.input.is_none()).map(|id| (id, threads_of(id))).collect()
    }

    fn daemon(&self) -> Option<Daemon> {
        let by_count = [
            None,
            Some(Daemon::Grandchild),
            Some(Daemon::OwnProcessGroup),
            Some(Daemon::OwnSession),
        ];
        self.daemonize.or(by_count[usize::from(self.daemon_count.min(3))])
    }

    fn command(&self) -> Result<Option<Command>, Error> {
        let Some(mut command) = Command::find(&self.command)? else { return Ok(None) };
        command.identity = self.user.as_deref().map(Identity::named).transpose()?;
        command.daemon = self.daemon();
        self.env.iter().for_each(|change| change_variable(&mut command.environment, change));
        if let Some(name) = &self.argv0 {
            command.arguments[0] = name.clone();
        }
        Ok(Some(command))
    }

    /// Without -f, only the threads of -p or the command's first. `recorded_command` is the
    /// process that a recording was made of.
    pub fn resolve(&self, recorded_command: Option<u32>) -> Result<Target, Error> {
        let (processes, mut threads) =
            if self.follows() { (self.ids(), vec![]) } else { (vec![], self.ids()) };
        threads.extend(recorded_command.filter(|_| self.replays_command && !self.follows()));
        Ok(Target {
            command: self.command()?,
            processes,
            threads,
            inherit: self.follows(),
            detaches_at_exec: self.detach_on.is_some(),
            ..Target::default()
        })
    }
}

impl StraceArgs {
    fn interruptible(&self) -> Interruptible {
        self.target.interruptible.unwrap_or(match self.target.daemon() {
            Some(_) => Interruptible::NeverStopped,
            None if self.files.file.is_some() && !self.target.command.is_empty() => {
                Interruptible::Never
            }
            None => Interruptible::Waiting,
        })
    }

    pub fn tracer(&self) -> Tracer {
        let labels = self.lines.labels();
        Tracer {
            measures_cpu_time: self.summary.is_wanted() && !self.summary.summary_wall_clock,
            reads_file_states: labels.pidfd || labels.eventfd || labels.signalfd || labels.device,
            on_signal: match self.interruptible() {
                Interruptible::Anywhere => OnSignal::Leave,
                Interruptible::Waiting => OnSignal::PassOn,
                Interruptible::Never | Interruptible::NeverStopped => OnSignal::Ignore,
            },
            ignores_terminal_stops: self.interruptible() == Interruptible::NeverStopped,
            kills_on_exit: self.target.kill_on_exit,
            finds_namespaces: self.lines.namespace.is_some(),
            injections: self.tampering.injections(),
        }
    }

    /// strace has no lines for io_uring's requests, so they show only on demand.
    pub fn asks_for_requests(&self) -> bool {
        self.target.io_uring || self.filter.trace.as_ref().is_some_and(|it| it.names_requests())
    }
}
