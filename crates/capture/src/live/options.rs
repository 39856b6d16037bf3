//! How a live trace is set up, and which source can give it.

use sysbeam_plan::Sieve;

use crate::events::EventOptions;
use crate::{Error, OnSignal, Output, RingSize, SpoolOptions, Tampering, Target, requirements};

/// How calls are captured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Bpf,
    Ptrace,
}

#[derive(Clone, Debug)]
pub struct LiveOptions {
    pub target: Target,
    /// None leaves the choice to [`LiveOptions::check`].
    pub backend: Option<Backend>,
    /// The plan's limit on buffers, for the stream's first record.
    pub string_limit: u64,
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
    /// Send the selected requests of io_uring, where the kernel has it and BPF is the backend.
    pub shows_requests: bool,
    /// Tracepoints, page faults and stacks.
    pub events: EventOptions,
    /// With a descriptor's name, send what a pidfd, an eventfd and their like hold.
    pub reads_file_states: bool,
    pub on_signal: OnSignal,
    /// Kill the traced tasks when sysbeam ends, however it ends.
    pub kills_on_exit: bool,
    /// Hold threads back rather than lose their events.
    pub lossless: bool,
    pub tampering: Tampering,
    /// What the user is told as the trace starts.
    pub notices: Vec<String>,
}

impl LiveOptions {
    pub fn new(target: Target, string_limit: u64) -> LiveOptions {
        LiveOptions {
            target,
            backend: None,
            string_limit,
            ring_size: RingSize::usual(string_limit),
            rings: None,
            sieve: Sieve::default(),
            spool: SpoolOptions::default(),
            output: None,
            measures_cpu_time: false,
            shows_requests: false,
            events: EventOptions::default(),
            reads_file_states: false,
            on_signal: OnSignal::default(),
            kills_on_exit: false,
            lossless: false,
            tampering: Tampering::default(),
            notices: Vec::new(),
        }
    }

    /// Finds out early, before an output file is replaced, whether the trace can start, and
    /// settles the backend.
    pub fn check(&mut self) -> Result<(), Error> {
        self.target.resolve_ids()?;
        if self.lossless && self.target.is_open_ended() {
            return Err(Error::Usage(
                "--lossless needs a command, -p or -t as the target: it holds threads back with ptrace, which cannot take in a whole user, cgroup or system".into(),
            ));
        }
        if self.lossless && self.events.without_calls {
            return Err(Error::Usage(
                "--lossless holds threads back between their calls, and no calls are traced; add --syscalls, or leave it out".into(),
            ));
        }
        let tampers = !self.tampering.injections.is_empty();
        self.backend = Some(match self.backend {
            Some(Backend::Bpf) if tampers => {
                return Err(Error::Usage("changing calls needs ptrace, since BPF only watches them; leave out --backend bpf".into()));
            }
            Some(Backend::Bpf) => requirements::check().map(|()| Backend::Bpf)?,
            None if !tampers => self.choose_backend(),
            _ => Backend::Ptrace,
        });
        let target = &self.target;
        let is_wide = target.is_open_ended() || !target.cgroups.is_empty();
        let needs = [
            (is_wide, "tracing a user, a cgroup, a CPU or the whole system"),
            (!self.events.is_empty(), "tracing tracepoints, page faults or stacks"),
            (self.rings.is_some(), "--rings"),
        ];
        needs
            .into_iter()
            .filter(|(is_asked, _)| *is_asked)
            .try_for_each(|(_, feature)| self.require_bpf(feature))
    }

    fn choose_backend(&mut self) -> Backend {
        let Err(obstacle) = requirements::check() else { return Backend::Bpf };
        self.notices.push(format!(
            "this trace is made with ptrace, which is many times slower: {obstacle}"
        ));
        Backend::Ptrace
    }

    pub fn uses_ptrace(&self) -> bool {
        self.backend == Some(Backend::Ptrace)
    }

    /// Refuses a feature that only BPF has, unless that is the backend.
    pub fn require_bpf(&self, feature: &str) -> Result<(), Error> {
        match self.uses_ptrace().then(requirements::check) {
            None => Ok(()),
            Some(Err(obstacle)) => {
                Err(Error::Unsupported(format!("{feature} needs BPF, but {obstacle}")))
            }
            Some(Ok(())) => Err(Error::Usage(format!(
                "{feature} needs BPF; leave out --backend ptrace, and any injection"
            ))),
        }
    }
}
