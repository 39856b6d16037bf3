//! The places in this kernel that a section stands for.

use std::cell::OnceCell;

use crate::events::check_safe;
use libbpf_rs::Btf;
use sysbeam_text::Glob;
use sysbeam_text::{Context, Result, bail, ensure};
use sysbeam_tracefmt::tracefs::Tracefs;
use sysbeam_tracefmt::{Format, Layout};

use crate::events::of_calls::{End, call_at, kernel_name};
use crate::scripts::code::Code;
use crate::scripts::machine::MACHINE;
use crate::scripts::probe::{self, Fetch, ProbedFunction, Scope};
use crate::scripts::section::Probe;
use crate::scripts::sys::perf_event::Site;
use crate::scripts::types::kernel_btf;

/// One place at which a program runs.
pub enum Point {
    Tracepoint(Tracepoint),
    Probe(ProbePoint),
    /// A call's tracepoint, standing in for the kprobe called `name` on its entry point.
    StandIn {
        name: String,
        function: Option<String>,
        tracepoint: Tracepoint,
    },
}

pub struct Tracepoint {
    pub system: String,
    pub format: Format,
    pub format_text: String,
}

pub struct ProbePoint {
    pub name: String,
    /// The function's name, if a glob leaves that open.
    pub function: Option<String>,
    pub site: Site,
    pub fetches: Vec<Fetch>,
}

impl Tracepoint {
    /// The size of a call's fields. Those of variable size are added only after programs have run.
    pub fn size_for_programs(&self) -> usize {
        let fixed = self.format.fields().iter().filter(|field| !field.is_dynamic());
        fixed.map(|field| field.offset() + field.size()).max().unwrap_or(0).next_multiple_of(8)
    }

    /// The end of a call at which this fires, and the call's number unless it fires for all.
    pub fn call(&self) -> Option<(End, Option<u32>)> {
        call_at(&self.system, self.format.name())
    }
}

/// What the running kernel says about itself, read when it is first needed.
#[derive(Default)]
pub struct Kernel {
    tracefs: OnceCell<Tracefs>,
    btf: OnceCell<Btf<'static>>,
}

fn filled<T>(cell: &OnceCell<T>, fill: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => fill().map(|value| cell.get_or_init(|| value)),
    }
}

fn is_glob(name: &str) -> bool {
    name.contains(['*', '?', '['])
}

impl Kernel {
    fn tracefs(&self) -> Result<&Tracefs> {
        filled(&self.tracefs, || Ok(Tracefs::open()?))
    }

    pub fn tracepoint(&self, system: &str, event: &str) -> Result<Tracepoint> {
        let format_text = self.tracefs()?.format_text(system, event)?;
        check_safe(&format!("{system}:{event}"))?;
        let format = Format::parse(&format_text, Layout::NATIVE)?;
        Ok(Tracepoint { system: system.into(), format, format_text })
    }

    /// The tracepoints that two names or globs match; at least one.
    pub fn tracepoints(&self, system: &str, event: &str) -> Result<Vec<Tracepoint>> {
        if system == "syscalls" && !is_glob(event) {
            let (end, call) = event.rsplit_once('_').unwrap_or_default();
            return Ok(vec![
                self.tracepoint(system, &format!("{end}_{}", kernel_name(call)))
                    .or_else(|_| self.tracepoint(system, event))?,
            ]);
        }
        if !is_glob(system) && !is_glob(event) {
            return Ok(vec![self.tracepoint(system, event)?]);
        }
        let pattern = Glob::new(format!("{system}:{event}")).context("the glob is not valid")?;
        let mut events = self.tracefs()?.events()?;
        events.retain(|(system, event)| pattern.matches(format!("{system}:{event}")));
        ensure!(!events.is_empty(), "no tracepoint matches; `sysbeam list` shows them all");
        events.iter().map(|(system, event)| self.tracepoint(system, event)).collect()
    }

    /// The places of a probe whose program is `code`.
    pub fn probe_points(&self, probe: &Probe, code: &Code) -> Result<Vec<Point>> {
        if probe.executable.is_none() && !probe::kernel_has_kprobes() {
            return self.stand_ins(probe, code);
        }
        ensure!(
            MACHINE.has_probe_arguments || probe.arguments.is_empty(),
            "a probe's arguments are fetched only on x86-64; read them from the context, with \
             PT_REGS_PARM1 of <bpf/bpf_tracing.h>"
        );
        let places = probe::places(probe)?;
        places.into_iter().map(|place| self.probe_point(probe, place).map(Point::Probe)).collect()
    }

    fn probe_point(&self, probe: &Probe, place: ProbedFunction) -> Result<ProbePoint> {
        let (on_return, function) = (probe.on_return, place.function);
        let mut scope = Scope { function: &function, btf: None, call_arguments: None, on_return };
        let is_by_name = |argument: &probe::Argument| !argument.start.starts_with('%');
        if probe.arguments.iter().any(is_by_name) {
            ensure!(probe.offset == 0, "inside a function only registers are known, such as %di");
            if probe.executable.is_none() {
                scope.btf = Some(filled(&self.btf, kernel_btf)?);
                scope.call_arguments = self.call_arguments(&function);
            }
        }
        let fetches = probe.arguments.iter().map(|a| scope.fetch(a)).collect::<Result<_>>()?;
        let offset = place.address.unwrap_or(0).wrapping_add(probe.offset);
        let site = match probe.executable.clone() {
            Some(file) => Site::Uprobe { file, offset, on_return },
            None => {
                let function = place.address.is_none().then(|| function.clone());
                Site::Kprobe { function, offset, on_return }
            }
        };
        let function = is_glob(&probe.function).then_some(function);
        Ok(ProbePoint { name: probe.name.clone(), function, site, fetches })
    }

    /// The names of the arguments of the call whose entry point is `function`.
    fn call_arguments(&self, function: &str) -> Option<Vec<String>> {
        let event = format!("sys_enter_{}", function.strip_prefix(MACHINE.entry_point)?);
        let format = self.tracepoint("syscalls", &event).ok()?.format;
        let names = format.fields().iter().map(|field| field.name().to_owned());
        Some(names.filter(|name| !name.starts_with("__")).collect())
    }

    fn stand_ins(&self, probe: &Probe, code: &Code) -> Result<Vec<Point>> {
        let call = probe::call_entered_by(&probe.function);
        let Some(call) = call.filter(|_| probe.offset == 0 && probe.module.is_none()) else {
            bail!("{NO_KPROBES}; use a tracepoint (`sysbeam list`), or a kernel that has them");
        };
        let end = if probe.on_return { End::Exit } else { End::Entry };
        let event = format!("{}_{call}", end.event());
        ensure!(
            probe.arguments.is_empty() && !code.reads_context(),
            "{NO_KPROBES}, and a tracepoint cannot stand in for one whose program reads its \
             context or arguments; rewrite it for the section \"syscalls:{event}\""
        );
        let stand_in = |tracepoint: Tracepoint| {
            let call = &tracepoint.format.name()[end.event().len()..];
            let function = is_glob(&event).then(|| format!("sys{call}"));
            Point::StandIn { name: probe.name.clone(), function, tracepoint }
        };
        let tracepoints = self.tracepoints("syscalls", &event).context(NO_KPROBES)?;
        Ok(tracepoints.into_iter().map(stand_in).collect())
    }
}

pub const NO_KPROBES: &str = "this kernel has no kprobes (CONFIG_KPROBE_EVENTS)";

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::of_calls::KERNEL_NAMES;

    #[test]
    fn the_tracepoints_of_calls_have_their_numbers_as_root() {
        let kernel = Kernel::default();
        let found = |event| kernel.tracepoints("syscalls", event).unwrap()[0].call();
        assert_eq!(found("sys_enter_write"), Some((End::Entry, Some(1))));
        assert_eq!(found("sys_exit_fstat"), Some((End::Exit, Some(5))));
        for (name, _) in KERNEL_NAMES {
            let tracepoint = kernel.tracepoint("syscalls", &format!("sys_enter_{name}")).unwrap();
            assert!(tracepoint.call().is_some(), "{name}");
        }
    }
}
