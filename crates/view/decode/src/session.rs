//! The machine and moment at which a trace began, and its times of day.

use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;
use sysbeam_stream::Payloads;
use sysbeam_stream::layout::*;
use tz::{DateTime, TimeZone, TimeZoneRef, TimeZoneSettings};

const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// What the stream's first record says.
#[derive(Clone, Debug, Default)]
pub struct Session {
    /// The monotonic time from which relative times count.
    pub start: u64,
    /// The process that was started for the trace, if any.
    pub command_pid: Option<u32>,
    /// Bytes of each buffer that were captured.
    pub string_limit: u64,
    pub host: String,
    pub kernel: String,
    pub arch: String,
    /// Causes were looked for, as `--why` does.
    pub has_causes: bool,
    /// And the time that calls spent off the CPU was measured.
    pub splits_time: bool,
    /// Whether calls or threads of the target are left out. Old recordings do not say.
    pub is_narrowed: Option<bool>,
    wall_start: u64,
    /// Each step of the clock so far, in order: its time, and the time of day from then on.
    /// All copies of a session share them, so every sink and formatting thread follows a step.
    steps: Arc<RwLock<Vec<(u64, u64)>>>,
    /// The names of the followed services so far, shared in the same way.
    services: Arc<RwLock<FxHashMap<u16, Vec<u8>>>>,
    /// And those of the generic netlink families.
    families: Arc<RwLock<FxHashMap<u16, Arc<str>>>>,
    zone: Option<TimeZone>,
}

/// A date and time of day.
pub type CivilTime = DateTime;

fn time_zone(text: &[u8]) -> Option<TimeZone> {
    let no_files = TimeZoneSettings::new(&[], |_| Err("decoding reads no files".into()));
    TimeZone::from_tz_data(text)
        .ok()
        .or_else(|| no_files.parse_posix_tz(str::from_utf8(text).ok()?).ok())
}

impl Session {
    pub(crate) fn new(record: &StartRecord, payloads: Payloads) -> Session {
        let text =
            |kind| String::from_utf8_lossy(payloads.body_of(kind).unwrap_or_default()).into_owned();
        let causes = { payloads }.find(|(head, _)| head.kind == PAYLOAD_CAUSES);
        Session {
            start: record.header.time,
            command_pid: Some(record.header.pid).filter(|&pid| pid != 0),
            string_limit: record.string_limit.into(),
            host: text(PAYLOAD_HOST),
            kernel: text(PAYLOAD_KERNEL),
            arch: text(PAYLOAD_ARCH),
            has_causes: causes.is_some(),
            splits_time: causes.is_some_and(|(head, _)| head.key & CAUSES_SPLIT_TIME != 0),
            is_narrowed: { payloads }.find(|it| it.0.kind == PAYLOAD_SCOPE).map(|it| it.0.key != 0),
            wall_start: record.wall_time,
            steps: Arc::default(),
            services: Arc::default(),
            families: Arc::default(),
            zone: payloads.body_of(PAYLOAD_TIME_ZONE).and_then(time_zone),
        }
    }

    /// Nanoseconds from the start to a record's time.
    pub fn since_start(&self, time: u64) -> u64 {
        time.saturating_sub(self.start)
    }

    pub(crate) fn add_step(&self, step: &ClockRecord) {
        let mut steps = self.steps.write().unwrap_or_else(PoisonError::into_inner);
        if steps.last().is_none_or(|&(last, _)| last <= step.header.time) {
            steps.push((step.header.time, step.wall_time));
        }
    }

    pub(crate) fn name_service(&self, service: u16, name: &[u8]) {
        self.services.write().unwrap_or_else(PoisonError::into_inner).insert(service, name.into());
    }

    /// Lines have the name without quotes, so one that could be taken for more is left out.
    pub(crate) fn name_family(&self, number: u16, name: &[u8]) {
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-. ".contains(byte);
        let mut families = self.families.write().unwrap_or_else(PoisonError::into_inner);
        match str::from_utf8(name) {
            Ok(text) if !name.is_empty() && name.iter().all(is_plain) => {
                families.insert(number, text.into())
            }
            _ => families.remove(&number),
        };
    }

    /// The name of the generic netlink family with this number.
    pub(crate) fn family(&self, number: u16) -> Option<Arc<str>> {
        self.families.read().unwrap_or_else(PoisonError::into_inner).get(&number).cloned()
    }

    /// Gives `show` the name of the followed cgroup, container or unit that has the thread, if one does.
    #[inline]
    pub fn with_service(&self, task: &crate::Task, show: impl FnOnce(&[u8])) {
        if task.service != 0 {
            let services = self.services.read().unwrap_or_else(PoisonError::into_inner);
            services.get(&task.service).map(Vec::as_slice).map(show);
        }
    }

    /// Seconds and nanoseconds since the epoch at a record's time.
    pub fn wall_time(&self, time: u64) -> (i64, u32) {
        let steps = self.steps.read().unwrap_or_else(PoisonError::into_inner);
        let passed = &steps[..steps.partition_point(|&(since, _)| since <= time)];
        let (since, wall_time) = passed.last().copied().unwrap_or((self.start, self.wall_start));
        let nanos = wall_time.wrapping_add(time).wrapping_sub(since);
        ((nanos / NANOS_PER_SECOND) as i64, (nanos % NANOS_PER_SECOND) as u32)
    }

    /// A time since the epoch in the traced machine's time zone.
    pub fn local_time(&self, (seconds, nanos): (i64, u32)) -> Option<CivilTime> {
        DateTime::from_timespec(
            seconds,
            nanos,
            self.zone.as_ref().map_or(TimeZoneRef::utc(), TimeZone::as_ref),
        )
        .ok()
    }

    /// A record's time in UTC.
    pub fn utc(&self, time: u64) -> Option<CivilTime> {
        let (seconds, nanos) = self.wall_time(time);
        DateTime::from_timespec(seconds, nanos, TimeZoneRef::utc()).ok()
    }
}
