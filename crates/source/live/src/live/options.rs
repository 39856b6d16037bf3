//! How a live trace is set up, and which source can give it.

use sysbeam_bpf::events::EventOptions;
use sysbeam_bpf::{Drops, HookKind, RingSize};
use sysbeam_host::{Output, SpoolOptions, Target};
use sysbeam_plan::Sieve;
use sysbeam_text::Error;

use crate::{OnSignal, Tampering, requirements};

/// How calls are captured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Bpf,
    Ptrace,
}

#[derive(Clone, Debug)]
pub struct LiveOptions {
    pub target: Target,
    /// None leaves the choice to [`LiveOptions::check`]. If that takes BPF and the kernel then
    /// refuses it, the trace starts with ptrace after all, unless BPF was
    /// [required](LiveOptions::require_bpf).
    pub backend: Option<Backend>,
    /// The user has left the backend open.
    pub(crate) is_automatic: bool,
    /// The first feature that only BPF has.
    pub(crate) needs_bpf_for: Option<String>,
    /// Why the kernel or the user cannot have BPF, once that has led to ptrace.
    pub(crate) obstacle: Option<String>,
    /// None leaves the choice to the kernel's preemption.
    pub hooks: Option<HookKind>,
    pub drops: Option<Drops>,
    pub(crate) has_extension: bool,
    /// The plan's limit on buffers, for the stream's first record.
    pub string_limit: u64,
    /// For that record too: calls or threads of the target are left out.
    pub is_narrowed: bool,
    pub ring_size: RingSize,
    /// How many rings the CPUs share; by default it follows from their number.
    pub rings: Option<u32>,
    /// The kernel's filters and counts.
    pub sieve: Sieve,
    pub spool: SpoolOptions,
    /// Where the trace is shown. Whoever reads it there is not traced.
    pub output: Option<Output>,
    /// Fill in how long each call was off the CPU.
    pub measures_cpu_time: bool,
    /// Say why calls are slow or fail.
    pub finds_causes: bool,
    /// Send the selected requests of io_uring, where the kernel has it and BPF is the backend.
    pub shows_requests: bool,
    /// Tracepoints, page faults and stacks.
    pub events: EventOptions,
    /// With a descriptor's name, send what a pidfd, an eventfd and their like hold.
    pub reads_file_states: bool,
    pub on_signal: OnSignal,
    /// Called once the trace heeds signals no more, while its last records are still to be read.
    pub when_over: fn(),
    /// Kill the traced tasks when sysbeam ends, however it ends.
    pub kills_on_exit: bool,
    /// Hold threads back rather than lose their events.
    pub lossless: bool,
    /// With ptrace, give the command a seccomp filter that stops it only at the selected calls.
    pub uses_seccomp: bool,
    pub tampering: Tampering,
    /// Send the namespaces that calls enter, which only ptrace can.
    pub finds_namespaces: bool,
    /// What the user is told as the trace starts.
    pub notices: Vec<String>,
}

fn needs_bpf(feature: &str, obstacle: impl std::fmt::Display) -> Error {
    Error::unsupported(format!("{feature} needs BPF, but {obstacle}"))
}

impl LiveOptions {
    pub fn new(target: Target, string_limit: u64) -> LiveOptions {
        LiveOptions {
            target,
            backend: None,
            is_automatic: false,
            needs_bpf_for: None,
            obstacle: None,
            hooks: None,
            drops: None,
            has_extension: false,
            string_limit,
            is_narrowed: false,
            ring_size: RingSize::usual(string_limit),
            rings: None,
            sieve: Sieve::default(),
            spool: SpoolOptions::default(),
            output: None,
            measures_cpu_time: false,
            finds_causes: false,
            shows_requests: false,
            events: EventOptions::default(),
            reads_file_states: false,
            on_signal: OnSignal::default(),
            when_over: || (),
            kills_on_exit: false,
            lossless: false,
            uses_seccomp: false,
            tampering: Tampering::default(),
            finds_namespaces: false,
            notices: Vec::new(),
        }
    }

    /// Finds out whether the trace can start and chooses the backend, as far as that goes
    /// without loading anything.
    pub fn check(&mut self) -> Result<(), Error> {
        self.target.resolve_ids()?;
        if self.lossless && self.target.is_open_ended() {
            return Err(Error::usage(
                "--lossless needs a command, -p or -t as the target: it holds threads back with ptrace, which cannot take in a whole program, user, cgroup or system",
            ));
        }
        // Beside a cgroup every task on the machine has a state, which is what the reaper goes by.
        if self.kills_on_exit && self.target.is_open_ended() {
            return Err(Error::usage(
                "--kill-on-exit is for a traced command, and would kill a followed service; leave it out",
            ));
        }
        if self.lossless && self.events.without_calls {
            return Err(Error::usage(
                "--lossless holds threads back between their calls, and no calls are traced; add --syscalls, or leave it out",
            ));
        }
        let tampers = !self.tampering.injections.is_empty();
        self.backend = Some(match self.backend {
            Some(Backend::Bpf) if tampers => {
                return Err(Error::usage(
                    "changing calls needs ptrace, since BPF only watches them; leave out --backend bpf",
                ));
            }
            Some(Backend::Bpf) if self.finds_namespaces => {
                return Err(Error::usage(
                    "-e namespace needs ptrace, to look at a stopped thread; leave out --backend bpf",
                ));
            }
            Some(Backend::Bpf) => requirements::check().map(|()| Backend::Bpf)?,
            None if !tampers && !self.finds_namespaces => self.choose_backend(),
            _ => Backend::Ptrace,
        });
        let target = &self.target;
        let is_wide = target.is_open_ended() || !target.services.is_empty();
        let needs = [
            (!target.programs.is_empty(), "--exe"),
            (is_wide, "tracing a user, a cgroup, a CPU or the whole system"),
            (self.events.need_bpf(), "tracing tracepoints, page faults or the kernel's stacks"),
            (self.rings.is_some(), "--rings"),
            (self.hooks.is_some(), "--hooks"),
            (self.drops.is_some(), "--drop-hooks"),
        ];
        needs
            .into_iter()
            .filter(|(is_asked, _)| *is_asked)
            .try_for_each(|(_, feature)| self.require_bpf(feature))
    }

    fn choose_backend(&mut self) -> Backend {
        self.is_automatic = true;
        self.obstacle = requirements::check().err().map(|obstacle| obstacle.to_string());
        if self.obstacle.is_some() { Backend::Ptrace } else { Backend::Bpf }
    }

    /// Whether ptrace is still to be tried if the kernel refuses BPF.
    pub(super) fn may_fall_back(&self) -> bool {
        self.is_automatic && self.needs_bpf_for.is_none() && !self.uses_ptrace()
    }

    /// Turns to ptrace after BPF has failed with `error`, or says why the trace cannot start.
    pub(super) fn fall_back(&mut self, error: Error) -> Result<(), Error> {
        let Some(obstacle) = requirements::refusal_of_bpf(&error) else { return Err(error) };
        match &self.needs_bpf_for {
            _ if !self.is_automatic => Err(Error::unsupported(obstacle)),
            Some(feature) => Err(needs_bpf(feature, format!("sysbeam {obstacle}"))),
            None => {
                (self.backend, self.obstacle) = (Some(Backend::Ptrace), Some(obstacle));
                Ok(())
            }
        }
    }

    pub fn uses_ptrace(&self) -> bool {
        self.backend == Some(Backend::Ptrace)
    }

    /// Refuses a feature that only BPF has, unless that is the backend, which it then stays.
    pub fn require_bpf(&mut self, feature: &str) -> Result<(), Error> {
        self.needs_bpf_for.get_or_insert_with(|| feature.into());
        match self.uses_ptrace().then(requirements::check) {
            None => Ok(()),
            Some(Err(obstacle)) => Err(needs_bpf(feature, obstacle)),
            Some(Ok(())) => Err(Error::usage(format!(
                "{feature} needs BPF; leave out --backend ptrace, -e namespace, and any injection"
            ))),
        }
    }
}
