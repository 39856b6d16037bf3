//! Walks over all tasks now and then, for the stacks of blocked calls that have none. See `asleep.h`.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use libbpf_rs::OpenObject;
use nix::sys::signal::SigSet;
use sysbeam_text::{Error, Failing};

use crate::events::EventOptions;
use crate::layout::{CONFIG_DEFERS_ENTRIES, Config};
use crate::loader::hooks::TaskWalk;
use crate::loader::loaded::{Loaded, want_programs};

const PROGRAM: &str = "sysbeam_asleep";
const LEAST_INTERVAL: Duration = Duration::from_millis(100);
/// On a machine with many tasks, walks take one part in so many of the time, but are at most a second apart.
const PARTS: u32 = 50;

/// The walks end when this is dropped.
pub struct SleepWatch(#[expect(dead_code)] mpsc::Sender<()>);

pub fn prepare(object: &mut OpenObject, events: &EventOptions, config: &Config) {
    let defers = config.flags & CONFIG_DEFERS_ENTRIES != 0;
    want_programs(object, &[PROGRAM], events.call_stacks.is_some_and(|it| it.is_rare || defers));
}

impl SleepWatch {
    /// A walk can wait for a page of the target's, so it has a thread of its own.
    pub fn start(loaded: &Loaded) -> Result<Option<SleepWatch>, Error> {
        let Some(walk) = TaskWalk::of(&loaded.hooks, PROGRAM)? else { return Ok(None) };
        let (watch, end) = mpsc::channel();
        let work = move || {
            let _ = SigSet::all().thread_block();
            let mut interval = LEAST_INTERVAL;
            while end.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                let began = Instant::now();
                let _ = walk.run();
                interval = (began.elapsed() * PARTS).clamp(LEAST_INTERVAL, 10 * LEAST_INTERVAL);
            }
        };
        let thread = std::thread::Builder::new().name("sysbeam-asleep".into());
        thread.spawn(work).failing_to("start a thread")?;
        Ok(Some(SleepWatch(watch)))
    }
}
