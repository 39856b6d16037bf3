//! Loads and attaches the BPF programs in this folder.

mod binding;
mod btf;
mod census;
mod classic;
mod cold;
mod config;
mod counts;
mod events;
mod hooks;
mod log;
mod mapped;
mod offsets;
mod preemption;
mod requests;
mod ring_size;
mod rings;
mod sites;
mod skips;
#[cfg(test)]
mod stack_room;

#[allow(dead_code, reason = "much of it is only for the programs")]
mod shared {
    use sysbeam_stream::layout::NAME_SLOTS;
    include!(concat!(env!("OUT_DIR"), "/shared.rs"));
}

use std::collections::BTreeMap;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use libbpf_rs::{Map, MapCore, MapFlags, MapHandle, MapType, Object, ObjectBuilder, OpenObject};
use sysbeam_plan::{Plan, Sieve};
use sysbeam_stream::layout::{EndLostRecord, EndRecord, Header, RECORD_END, RECORD_END_LOST};
use sysbeam_stream::{RecordBuilder, header};
use zerocopy::{FromBytes, FromZeros, IntoBytes};

pub use self::census::Census;
pub use self::cold::ColdReader;
pub use self::counts::CountsReader;
pub use self::events::EventLinks;
pub use self::hooks::Links;
use self::hooks::{Hook, TaskWalk};
use self::log::BpfFailing;
pub use self::mapped::{Ring, SharedStatus};
use self::offsets::KernelLayout;
pub use self::offsets::ring_survives_nesting;
use self::preemption::Choice;
pub use self::preemption::{Drops, HookKind};
pub use self::ring_size::{RingLayout, RingSize};
pub use self::rings::Rings;
use self::shared::*;
pub use self::skips::{SkipWatch, Witnesses};
use crate::Failing;
use crate::launch::Child;
use crate::requirements::Finding;
use crate::{Error, LiveOptions, Target};

const ATTACH_PROGRAM: &str = "sysbeam_attach";
const LOCATE_PROGRAM: &str = "sysbeam_locate";
const SWITCH_PROGRAM: &str = "sysbeam_switch";
/// Threads that appear while the attach marks their siblings need another walk.
const MOST_WALKS: usize = 16;

/// The loaded programs and their maps.
pub struct Tracer {
    object: Object,
    hooks: Vec<Hook>,
    /// The rings of a machine that has several.
    rings: Vec<MapHandle>,
    pub status: Arc<SharedStatus>,
    ring_size: u32,
    pub choice: Choice,
}

/// Whether running tasks are marked or asked what they wait in. The whole machine's would be noise.
fn walks_tasks(target: &Target) -> bool {
    target.attaches()
        || target.is_open_ended() && (target.user.is_some() || !target.cgroups.is_empty())
}

fn prepare(
    object: &mut OpenObject,
    options: &LiveOptions,
    config: &Config,
    kernel: &KernelLayout,
) -> Result<(), Error> {
    let is_set = |flags: u32| config.flags & flags != 0;
    counts::prepare(object, &options.sieve)?;
    requests::prepare(object, options.shows_requests && kernel.has_io_uring)?;
    for mut map in object.maps_mut() {
        match map.name().to_str().unwrap_or_default() {
            ".rodata.config" => map.set_initial_value(config.as_bytes()),
            ".rodata.offsets" => map.set_initial_value(kernel.offsets.as_bytes()),
            "rings" => map.set_max_entries(config.ring_count),
            "ring" if config.ring_count == 1 => map.set_max_entries(RingLayout::of(options).size),
            "deferred_entries" => map.set_autocreate(is_set(CONFIG_DEFERS_ENTRIES)),
            "lists" => map.set_max_entries(config::lists(&options.target).len() as u32 + 1),
            _ => Ok(()),
        }
        .bpf_failing_to("set up a BPF map")?;
    }
    for mut program in object.progs_mut() {
        match program.name().to_str().unwrap_or_default() {
            ATTACH_PROGRAM => program.set_autoload(walks_tasks(&options.target)),
            SWITCH_PROGRAM => program.set_autoload(options.measures_cpu_time),
            LOCATE_PROGRAM | "sysbeam_freed" => program.set_autoload(is_set(CONFIG_MAY_SKIP)),
            "sysbeam_born" => program.set_autoload(is_set(CONFIG_PREEMPTIBLE)),
            census::PROGRAM => {
                program.set_autoload(is_set(CONFIG_MAY_SKIP | CONFIG_DEFERS_ENTRIES))
            }
            _ => {}
        }
    }
    events::prepare(object, &options.events)
}

fn map_named<'a>(object: &'a Object, name: &str) -> Result<Map<'a>, Error> {
    object
        .maps()
        .find(|map| map.name() == name)
        .ok_or(std::io::ErrorKind::NotFound)
        .failing_to("find a BPF map")
}

/// Makes a ring for each group of CPUs, unless all share the one that the programs declare.
fn make_rings(object: &Object, options: &LiveOptions) -> Result<Vec<MapHandle>, Error> {
    let (_, count @ 2..) = config::cpus_and_rings(options) else { return Ok(Vec::new()) };
    let defaults = libbpf_rs::libbpf_sys::bpf_map_create_opts::default();
    let defaults =
        libbpf_rs::libbpf_sys::bpf_map_create_opts { sz: size_of_val(&defaults) as _, ..defaults };
    let make = |_| {
        MapHandle::create(
            MapType::RingBuf,
            Some("ring"),
            0,
            0,
            RingLayout::of(options).size,
            &defaults,
        )
    };
    let rings: Vec<MapHandle> =
        (0..count).map(make).collect::<Result<_, _>>().bpf_failing_to("make the ring buffers")?;
    let (keys, descriptors): (Vec<u32>, Vec<i32>) =
        (0..count).zip(rings.iter().map(|ring| ring.as_fd().as_raw_fd())).unzip();
    // All at once, since the kernel waits for an RCU grace period after each update.
    let updated = map_named(object, "rings")?.update_batch(
        keys.as_bytes(),
        descriptors.as_bytes(),
        count,
        MapFlags::ANY,
        MapFlags::ANY,
    );
    updated.bpf_failing_to("hand over the ring buffers").map(|()| rings)
}

/// Loads every program without attaching any, to see whether this kernel takes them.
/// Says which hooks a trace would get, or what it would risk with them.
pub fn try_loading() -> Result<Finding, Error> {
    let target = Target { threads: vec![1], ..Target::default() };
    let options = LiveOptions { measures_cpu_time: true, ..LiveOptions::new(target, 0) };
    Ok(Tracer::load(&options)?.choice.describe())
}

impl Tracer {
    pub fn load(options: &LiveOptions) -> Result<Tracer, Error> {
        log::collect();
        let kernel = offsets::read(&sites::tracepoint_types())?;
        let choice = Choice::make(options.hooks, kernel.is_preemptible)?;
        let config = config::build(options, &kernel, choice.kind())?;
        let bytes = binding::object_for(options, &config, &kernel);
        let mut object =
            ObjectBuilder::default().open_memory(&bytes).bpf_failing_to("open the BPF programs")?;
        prepare(&mut object, options, &config, &kernel)?;
        let hooks = hooks::load(&mut object, &kernel, choice.kind())?;
        let object = object.load().bpf_failing_to("load the BPF programs")?;
        let lists = map_named(&object, "lists")?;
        for key in config::lists(&options.target) {
            lists
                .update(key.as_bytes(), 1_u32.as_bytes(), MapFlags::ANY)
                .bpf_failing_to("list the target")?;
        }
        let status = SharedStatus::new(map_named(&object, "status")?.as_fd())
            .failing_to("map the BPF status")?;
        let rings = make_rings(&object, options)?;
        let ring_size = RingLayout::of(options).size;
        Ok(Tracer { object, hooks, rings, status: Arc::new(status), ring_size, choice })
    }

    pub fn set_plan(&self, plan: &Plan) -> Result<(), Error> {
        [("calls", plan.calls.as_bytes()), ("steps", plan.steps.as_bytes())]
            .into_iter()
            .try_for_each(|(name, bytes)| {
                mapped::fill_array(map_named(&self.object, name)?.as_fd(), bytes)
                    .failing_to("hand over the capture plan")
            })
    }

    pub fn maps(&self) -> crate::TracerMaps<'_> {
        crate::TracerMaps(&self.object)
    }

    pub fn rings(&self) -> Result<Rings, Error> {
        let only = map_named(&self.object, "ring")?;
        let maps =
            self.rings.iter().map(AsFd::as_fd).chain(self.rings.is_empty().then(|| only.as_fd()));
        let rings = maps.map(|map| Ring::new(map, self.ring_size as usize));
        rings.collect::<Result<_, _>>().map(Rings).failing_to("map the ring buffer")
    }

    /// Attaches the hooks. They stay for as long as the links do.
    pub fn attach(&self) -> Result<Links, Error> {
        let [locate, entry, exit] = [LOCATE_PROGRAM, sites::ENTRY_PROGRAM, sites::EXIT_PROGRAM]
            .map(|program| Hook::named(&self.hooks, program));
        if let (Some(locate), Some(entry), Some(exit)) = (locate, entry, exit) {
            let descriptors = [entry, exit].map(|hook| hook.as_fd().as_raw_fd() as u64);
            locate.run(&descriptors).failing_to("find the kernel's count of skipped hooks")?;
        }
        hooks::attach(&self.hooks, self.choice.tracefs())
    }

    /// Every program whose skips cost events. `more` are those of an extension.
    pub fn witnesses(&self, more: Vec<OwnedFd>) -> Result<Witnesses, Error> {
        let copy = |program: BorrowedFd| program.try_clone_to_owned().failing_to("keep a program");
        let mut by_event = BTreeMap::<&str, Vec<OwnedFd>>::new();
        for hook in &self.hooks {
            if let Some(event) = hook.site.event() {
                by_event.entry(event).or_default().push(copy(hook.as_fd())?);
            }
        }
        let [at_entry, at_exit] =
            ["sys_enter", "sys_exit"].map(|event| by_event.remove(event)?.pop());
        let mut others: Vec<_> = by_event.into_values().collect();
        for program in self.object.progs().filter(|program| program.autoload()) {
            others.push(vec![copy(program.as_fd())?]);
        }
        others.extend(more.into_iter().map(|program| vec![program]));
        Ok(Witnesses { at_entry, at_exit, others })
    }

    pub fn census(&self, sieve: &Sieve) -> Result<Option<Census>, Error> {
        let walk = TaskWalk::of(&self.hooks, census::PROGRAM)?;
        Ok(walk.map(|walk| Census::new(walk, self.status.clone(), sieve.least_duration())))
    }

    /// Marks a held command. Nothing of it shows before its exec.
    pub fn mark_command(&self, child: &Child, is_awaited: bool) -> Result<(), Error> {
        let state = TaskState {
            flags: TASK_BEFORE_EXEC,
            counted: is_awaited.into(),
            ..TaskState::new_zeroed()
        };
        self.status.live_tasks().fetch_add(is_awaited.into(), Ordering::SeqCst);
        let key = child.pidfd().as_raw_fd();
        map_named(&self.object, "tasks")?
            .update(key.as_bytes(), state.as_bytes(), MapFlags::ANY)
            .bpf_failing_to("mark the command")
    }

    /// Whether the process behind `pidfd` is the target's.
    pub fn is_marked(&self, pidfd: BorrowedFd) -> bool {
        let state = || {
            let tasks = map_named(&self.object, "tasks").ok()?;
            let bytes = tasks.lookup(pidfd.as_raw_fd().as_bytes(), MapFlags::ANY).ok()??;
            TaskState::read_from_bytes(&bytes).ok()
        };
        state().is_some_and(|state| state.flags & TASK_GONE == 0)
    }

    /// Marks the listed tasks, and reports the calls that the target's tasks are waiting in.
    /// Returns how many were marked.
    pub fn walk_tasks(&self) -> Result<u64, Error> {
        let Some(walk) = TaskWalk::of(&self.hooks, ATTACH_PROGRAM)? else { return Ok(0) };
        let mut marked = 0;
        for _ in 0..MOST_WALKS {
            walk.run().failing_to("walk the tasks")?;
            match self.status.take_newly_marked() {
                0 => break,
                more => marked += more,
            }
        }
        Ok(marked)
    }

    /// Appends the records that close the stream.
    pub fn write_end(&self, records: &mut Vec<u8>, time: u64) -> Result<(), Error> {
        self.end_requests(records, time);
        let lost_ends = map_named(&self.object, "lost_ends")?;
        for key in lost_ends.keys() {
            let value = lost_ends.lookup(&key, MapFlags::ANY).ok().flatten().unwrap_or_default();
            if let (Ok(tid), Ok(sequence)) =
                (u32::read_from_bytes(&key), u32::read_from_bytes(&value))
            {
                let header = Header { tid, ..header(RECORD_END_LOST, time) };
                RecordBuilder::new(records, &EndLostRecord { header, sequence, reserved: 0 });
            }
        }
        let skipped_runs = self.status.uncertain();
        RecordBuilder::new(
            records,
            &EndRecord { header: header(RECORD_END, time), lost: self.status.lost(), skipped_runs },
        );
        Ok(())
    }
}
