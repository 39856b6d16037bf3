//! Samples that hold counts, as `-e '{a,b}:S'` records them: one sample stands for every event of
//! the group that has counted something since the last.

use rustc_hash::FxHashMap;
use sysbeam_perfdata::attr::flag;
use sysbeam_perfdata::{Metadata, Sample};

#[derive(Default)]
pub(crate) struct Groups {
    /// The last count of each id: by thread where counters are inherited, since each has its own.
    counts: FxHashMap<Option<u32>, FxHashMap<u64, u64>>,
    /// Counts of no known event.
    pub strays: u64,
}

/// A group's sample as one of `event`. The raw data is the leader's alone.
pub(crate) fn share_of<'a>(sample: &Sample<'a>, event: usize, period: u64) -> Sample<'a> {
    let raw = if event == sample.event { sample.raw } else { &[] };
    Sample { event, period, raw, ..*sample }
}

impl Groups {
    /// Calls `each` for the samples that this one stands for.
    #[inline]
    pub fn split<'a>(
        &mut self,
        sample: &Sample<'a>,
        metadata: &Metadata,
        mut each: impl FnMut(&Sample<'a>) -> sysbeam_text::Result<()>,
    ) -> sysbeam_text::Result<()> {
        if sample.counters.is_empty() {
            return each(sample);
        }
        let is_inherited = metadata.events()[sample.event].attr.has(flag::INHERIT);
        let counts = self.counts.entry(is_inherited.then_some(sample.origin.tid)).or_default();
        for (id, count) in sample.counters.iter() {
            let Some(event) = metadata.event_with_id(id) else {
                self.strays += 1;
                continue;
            };
            // A count that falls is that of a new thread with an old one's id.
            let period = count.checked_sub(counts.insert(id, count).unwrap_or(0)).unwrap_or(count);
            if period > 0 {
                each(&share_of(sample, event, period))?;
            }
        }
        Ok(())
    }

    pub fn forget_thread(&mut self, tid: u32) {
        self.counts.remove(&Some(tid));
    }
}
