//! Loads and attaches the programs for tracepoints and counters.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use libbpf_rs::{OpenObject, libbpf_sys};
use sysbeam_perfevent::{PerfEvent, Scope, online_cpus};
use sysbeam_plan::layout::SIEVE_ACCEPT;
use sysbeam_text::Error;
use sysbeam_text::Failing;
use zerocopy::IntoBytes;

use super::event::Event;
use super::layout::WORKSPACES_PER_CPU;
use super::of_calls::{ALL_CALLS, End, call_at};
use super::options::EventOptions;
use crate::loader::loaded::{Loaded, set_up_maps, want_programs};
use crate::loader::log::BpfFailing;
use crate::loader::preemption::Choice;
use crate::stacks::python;
use sysbeam_plan::layout::CALLS_PER_ABI;

const TRACEPOINT_PROGRAM: &str = "sysbeam_event";
const CALL_PROGRAM: &str = "sysbeam_of_call";
const COUNTER_PROGRAM: &str = "sysbeam_sample";
const FIRST_TEST: usize = SIEVE_ACCEPT as usize + 1;
const FEW_LINKS: usize = 4;

/// The end and number of the one call that an event is for, if it is to be taken from the
/// tracepoint for all calls.
fn moved_call(event: &Event, hooks: &Choice) -> Option<(End, u32)> {
    let (system, name) = event.name.split_once(':')?;
    let (end, number) = hooks.tracefs().and_then(|_| call_at(system, name))?;
    Some((end, number?))
}

/// Sizes the maps for the events, and leaves out the programs that none needs.
pub fn prepare(
    object: &mut OpenObject,
    options: &EventOptions,
    hooks: &Choice,
) -> Result<(), Error> {
    let events = &options.events;
    let workspaces = match options.is_empty() {
        true => 1,
        false => {
            libbpf_rs::num_possible_cpus().bpf_failing_to("count the CPUs")? * WORKSPACES_PER_CPU
        }
    };
    let tests: usize = events.iter().flat_map(|event| &event.filter).map(|it| it.tests.len()).sum();
    let own = || events.iter().filter(|it| it.is_tracepoint() && !it.is_scripted());
    let has_moved = own().any(|it| moved_call(it, hooks).is_some());
    want_programs(object, &[TRACEPOINT_PROGRAM], own().any(|it| moved_call(it, hooks).is_none()));
    want_programs(object, &[CALL_PROGRAM], has_moved);
    set_up_maps(object, &["events_of_calls"], |map| map.set_autocreate(has_moved))?;
    want_programs(object, &[COUNTER_PROGRAM], !events.iter().all(Event::is_tracepoint));
    set_up_maps(object, &[".rodata.events"], |map| {
        map.set_initial_value(options.config().as_bytes())
    })?;
    set_up_maps(object, &["workspaces"], |map| map.set_max_entries(workspaces as u32))?;
    let pythons = if options.has_user_addresses() { python::MOST_PROGRAMS } else { 1 };
    set_up_maps(object, &[python::MAP], |map| map.set_max_entries(pythons))?;
    set_up_maps(object, &["event_plans"], |map| map.set_max_entries(events.len() as u32 + 1))?;
    set_up_maps(object, &["field_tests"], |map| map.set_max_entries((FIRST_TEST + tests) as u32))
}

/// Keeps the programs attached. Each link owns its perf event.
#[derive(Default)]
pub struct EventLinks(Vec<OwnedFd>);

impl From<Vec<OwnedFd>> for EventLinks {
    fn from(links: Vec<OwnedFd>) -> Self {
        Self(links)
    }
}

impl Drop for EventLinks {
    /// The kernel takes a tenth of a second to let go of each tracepoint, one after another. Many
    /// are left to a process that does nothing but exit, so that nobody waits for that.
    fn drop(&mut self) {
        if self.0.len() <= FEW_LINKS {
            return;
        }
        let Ok((released, _held)) = io::pipe() else { return };
        let mut kept: Vec<_> = self.0.iter().map(|link| link.as_raw_fd() as u32).collect();
        kept.push(released.as_raw_fd() as u32);
        kept.sort_unstable();
        // SAFETY: the child makes only system calls, and ends before it could touch what it closes.
        unsafe {
            if libc::fork() == 0 {
                let mut from = 0;
                for &next in kept.iter().chain(&[u32::MAX]) {
                    if from < next {
                        libc::syscall(libc::SYS_close_range, from, next - 1, 0);
                    }
                    from = next.saturating_add(1);
                }
                libc::read(released.as_raw_fd(), [0_u8].as_mut_ptr().cast(), 1);
                libc::_exit(0);
            }
        }
        self.0.clear();
    }
}

fn link(program: BorrowedFd, event: &PerfEvent, cookie: usize) -> io::Result<OwnedFd> {
    let mut options = libbpf_sys::bpf_link_create_opts::default();
    options.sz = size_of_val(&options) as _;
    options.__bindgen_anon_1.perf_event.bpf_cookie = cookie as u64;
    let (program, event) = (program.as_raw_fd(), event.as_fd().as_raw_fd());
    // SAFETY: `options` is as large as its `sz` says, and holds no pointer.
    match unsafe {
        libbpf_sys::bpf_link_create(program, event, libbpf_sys::BPF_PERF_EVENT, &options)
    } {
        // SAFETY: the descriptor is new, so nothing else owns it.
        descriptor @ 0.. => Ok(unsafe { OwnedFd::from_raw_fd(descriptor) }),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}

impl EventLinks {
    /// Hands over the events' plans and attaches their programs.
    pub(super) fn new(
        loaded: &Loaded,
        options: &EventOptions,
        hooks: &Choice,
    ) -> Result<EventLinks, Error> {
        let (plans, tests) = options.plans();
        let put =
            |map, index: usize, value: &[u8]| loaded.put(map, (index as u32).as_bytes(), value);
        plans
            .iter()
            .enumerate()
            .try_for_each(|(at, plan)| put("event_plans", at, plan.as_bytes()))?;
        (FIRST_TEST..)
            .zip(&tests)
            .try_for_each(|(at, test)| put("field_tests", at, test.as_bytes()))?;

        let cpus = online_cpus().failing_to("list the CPUs")?;
        let mut links = EventLinks::default();
        let mut attached_ends = Vec::new();
        for (index, event) in options.events.iter().enumerate().filter(|it| !it.1.is_scripted()) {
            let refused = |cause: &dyn std::fmt::Display| {
                Error::unsupported(format!("cannot trace {}: {cause}", event.name))
            };
            let (mut attr, mut cookie, mut program) = (event.attr(), index, TRACEPOINT_PROGRAM);
            if let Some(((end, number), tracefs)) = moved_call(event, hooks).zip(hooks.tracefs()) {
                (cookie, program) = (end as usize * CALLS_PER_ABI, CALL_PROGRAM);
                put("events_of_calls", cookie + number as usize, (index as u32 + 1).as_bytes())?;
                if attached_ends.contains(&end) {
                    continue;
                }
                attached_ends.push(end);
                let format = tracefs.format(ALL_CALLS, end.event()).map_err(|it| refused(&it))?;
                attr.config = format.id().into();
            }
            // A tracepoint's program runs on every CPU, whichever task its perf event is for.
            let (name, places) = match event.is_tracepoint() {
                true => (program, vec![(Scope::Thread(0), None)]),
                false => {
                    (COUNTER_PROGRAM, cpus.iter().map(|&cpu| (Scope::All, Some(cpu))).collect())
                }
            };
            let program = loaded.object.progs().find(|program| program.name() == name);
            let program = program.ok_or_else(|| refused(&"its program is missing"))?;
            for (scope, cpu) in places {
                let opened = PerfEvent::open(&attr, scope, cpu).map_err(|it| refused(&it))?;
                links.0.push(link(program.as_fd(), &opened, cookie).map_err(|it| refused(&it))?);
                if !event.is_tracepoint() {
                    opened.enable().map_err(|it| refused(&it))?;
                }
            }
        }
        Ok(links)
    }
}
