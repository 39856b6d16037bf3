//! Notices CPUs that have come online since the events were opened. No event is open on them.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::online_cpus;

/// The online CPUs at one moment, each with the inode of a folder that is made anew when it comes online.
pub struct Hotplug(Vec<(u32, Option<u64>)>);

impl Hotplug {
    pub fn now() -> Hotplug {
        let folder = |cpu| fs::metadata(format!("/sys/devices/system/cpu/cpu{cpu}/topology"));
        let cpus = online_cpus().unwrap_or_default().into_iter();
        Hotplug(cpus.map(|cpu| (cpu, folder(cpu).ok().map(|it| it.ino()))).collect())
    }

    /// What to tell the user, if any CPU has come online since then.
    pub fn warning(&self) -> Option<String> {
        let new = Hotplug::now().0.into_iter().filter(|cpu| !self.0.contains(cpu));
        let numbers: Vec<String> = new.map(|(cpu, _)| cpu.to_string()).collect();
        (!numbers.is_empty()).then(|| {
            format!(
                "CPU {} came online meanwhile; what is sampled or mapped on it may be missing, and is not counted as lost",
                numbers.join(",")
            )
        })
    }
}
