//! Works out what each program is at each of its places: its hook's constants and its events.

use crate::events::{EventOptions, Stacks};
use sysbeam_text::{Context, Result, ensure};
use zerocopy::FromZeros;

use crate::events::of_calls::{ALL_CALLS, End};
use crate::scripts::calls::{Claim, Claims};
use crate::scripts::formats::{self, Described, ProbeFields};
use crate::scripts::layout::*;
use crate::scripts::machine::MACHINE;
use crate::scripts::point::{Kernel, NO_KPROBES, Point, ProbePoint, Tracepoint};
use crate::scripts::probe::Fetch;
use crate::scripts::script::{CALLS_MAP, Program, Script, label};
use crate::scripts::sys::perf_event::Site;

/// One program at one place.
pub struct Attachment {
    pub script: usize,
    pub program: usize,
    pub site: Site,
    pub hook: Hook,
    pub fetches: Vec<Fetch>,
    /// It is at a tracepoint for every call.
    pub is_raw: bool,
    /// If its place is one call's tracepoint, the id of the tracepoint for all calls at that end.
    pub dispatch_at: Option<u32>,
    /// It seems to load from beyond the fields of that one call.
    pub may_read_too_far: bool,
}

impl Attachment {
    /// The tracepoint whose dispatcher runs it, in place of its own site.
    pub fn dispatcher(&self) -> Option<u32> {
        self.dispatch_at.filter(|_| self.hook.flags & HOOK_ONE_CALL != 0)
    }
}

/// Collects the attachments of all the scripts.
pub struct Planner<'a> {
    pub kernel: &'a Kernel,
    pub events: &'a mut EventOptions,
    pub stacks: Option<Stacks>,
    pub notices: &'a mut Vec<String>,
    pub attachments: Vec<Attachment>,
    pub claims: Claims,
    pub probe_formats: usize,
    pub text_event: Option<u32>,
}

impl Planner<'_> {
    pub fn add_all(&mut self, scripts: &[Script]) -> Result<()> {
        for (script_index, script) in scripts.iter().enumerate() {
            for (program_index, program) in script.programs.iter().enumerate() {
                let path = script.path.display();
                let name = format!("{path}: {}", label(&program.name, &program.section));
                for point in &program.points {
                    self.add(scripts, (script_index, program_index), point)
                        .context(name.clone())?;
                }
                if let Some(Point::StandIn { tracepoint, .. }) = program.points.first() {
                    let more = if program.points.len() > 1 { " and its like" } else { "" };
                    self.notices.push(format!(
                        "{name}: {NO_KPROBES}, so it runs at the call's tracepoint instead \
                         (syscalls:{}{more})",
                        tracepoint.format.name()
                    ));
                }
            }
        }
        for hook in self.claims.overruled() {
            let Attachment { script, program, .. } = self.attachments[usize::from(hook) - 1];
            let Program { name, section, .. } = &scripts[script].programs[program];
            self.notices.push(format!(
                "{}: {}: another program has taken over the same calls, so what this one sends \
                 and returns is not shown",
                scripts[script].path.display(),
                label(name, section)
            ));
        }
        Ok(())
    }

    fn add(
        &mut self,
        scripts: &[Script],
        (script, program): (usize, usize),
        point: &Point,
    ) -> Result<()> {
        let own = &scripts[script].programs[program];
        let id = u16::try_from(self.attachments.len() + 1).context("there are too many places")?;
        let mut hook = Hook { id, ..Hook::new_zeroed() };
        hook.flags |= if own.is_global { HOOK_GLOBAL } else { 0 };
        // A program that another jumps to shares that one's hook.
        if scripts[script].programs.iter().any(|program| program.outputs.text.is_some()) {
            hook.flags |= HOOK_PRINTS;
            hook.text_event = self.text_event()?;
        }
        let (mut fetches, mut is_raw) = (Vec::new(), false);
        let site = match point {
            Point::Tracepoint(tracepoint) => {
                is_raw = matches!(tracepoint.call(), Some((_, None)));
                match tracepoint.call().filter(|_| scripts[script].augments() && !own.is_global) {
                    Some((end, number)) => {
                        hook.role =
                            if end == End::Entry { ROLE_CALL_ENTRY } else { ROLE_CALL_EXIT };
                        hook.size = tracepoint.size_for_programs() as u16;
                        self.claims.0.push(Claim { script, hook: id, end, number });
                    }
                    None => {
                        let name = format!("{}:{}", tracepoint.system, tracepoint.format.name());
                        let format = tracepoint.format_text.clone();
                        hook.event = self.event(Described { name, format }, self.stacks)?;
                    }
                }
                Site::Tracepoint(tracepoint.format.id())
            }
            Point::Probe(probe) => {
                self.describe_probe(&mut hook, probe)?;
                fetches = probe.fetches.clone();
                probe.site.clone()
            }
            Point::StandIn { name, function, tracepoint } => {
                let has_function = function.is_some();
                let fields = ProbeFields { name, ip: None, has_function, values: Some(&[]) };
                self.make_probe(&mut hook, fields, function.as_deref())?;
                hook.flags |= if must_follow_raw(tracepoint, scripts) { HOOK_ONE_CALL } else { 0 };
                Site::Tracepoint(tracepoint.format.id())
            }
        };
        ensure!(
            own.outputs.calls.is_none() || matches!(hook.role, ROLE_CALL_ENTRY | ROLE_CALL_EXIT),
            "only programs in the sections raw_syscalls:sys_enter, syscalls:sys_enter_CALL and \
             their exits can write to {CALLS_MAP}"
        );
        let (mut dispatch_at, mut may_read_too_far) = (None, false);
        if let Point::Tracepoint(tracepoint) | Point::StandIn { tracepoint, .. } = point
            && let Some((end, Some(number))) = tracepoint.call()
        {
            hook.number = number;
            let furthest = own.code.furthest_load_from_context();
            may_read_too_far =
                furthest.is_some_and(|it| it as usize >= tracepoint.size_for_programs());
            dispatch_at = Some(self.kernel.tracepoint(ALL_CALLS, end.event())?.format.id());
        }
        self.attachments.push(Attachment {
            script,
            program,
            site,
            hook,
            fetches,
            is_raw,
            dispatch_at,
            may_read_too_far,
        });
        Ok(())
    }

    fn describe_probe(&mut self, hook: &mut Hook, probe: &ProbePoint) -> Result<()> {
        let on_return = matches!(
            probe.site,
            Site::Kprobe { on_return: true, .. } | Site::Uprobe { on_return: true, .. }
        );
        let is_past = MACHINE.stops_past_breakpoint
            && matches!(probe.site, Site::Kprobe { on_return: false, .. });
        hook.flags |= HOOK_HAS_REGISTERS | if is_past { HOOK_PAST_BREAKPOINT } else { 0 };
        let fields = ProbeFields {
            name: &probe.name,
            ip: Some(if on_return { "__probe_ret_ip" } else { "__probe_ip" }),
            has_function: probe.function.is_some(),
            values: Some(&probe.fetches),
        };
        self.make_probe(hook, fields, probe.function.as_deref())?;
        if probe.fetches.iter().any(|fetch| !fetch.loads.is_empty()) {
            hook.unread_event = self.probe_event(ProbeFields { values: None, ..fields })?;
        }
        Ok(())
    }

    fn make_probe(
        &mut self,
        hook: &mut Hook,
        fields: ProbeFields,
        function: Option<&str>,
    ) -> Result<()> {
        (hook.role, hook.event) = (ROLE_PROBE, self.probe_event(fields)?);
        let function = function.unwrap_or_default();
        let shown = match function.len() < FUNCTION_NAME_SIZE {
            true => function.bytes().collect(),
            false => [&function.as_bytes()[..FUNCTION_NAME_SIZE - 4], b"..."].concat(),
        };
        hook.function[..shown.len()].copy_from_slice(&shown);
        Ok(())
    }

    fn probe_event(&mut self, fields: ProbeFields) -> Result<u32> {
        self.probe_formats += 1;
        self.event(fields.describe(self.probe_formats - 1), self.stacks)
    }

    fn text_event(&mut self) -> Result<u32> {
        let number = self.text_event.map_or_else(|| self.event(formats::text(), None), Ok)?;
        Ok(*self.text_event.insert(number))
    }

    fn event(
        &mut self,
        Described { name, format }: Described,
        stacks: Option<Stacks>,
    ) -> Result<u32> {
        Ok(self.events.add_scripted(name, format, stacks)?)
    }
}

/// The kernel runs the tracepoint for all calls and those for single calls in the order in which
/// anyone on the machine first used them. On the same one, the order is ours.
fn must_follow_raw(own: &Tracepoint, scripts: &[Script]) -> bool {
    let mut points = scripts.iter().flat_map(|it| &it.programs).flat_map(|it| &it.points);
    let raw = own.call().map(|(end, _)| (end, None));
    raw.is_some() && points.any(|it| matches!(it, Point::Tracepoint(it) if it.call() == raw))
}
