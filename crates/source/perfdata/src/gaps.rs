//! The spans of time in which the kernel dropped records.

use std::ops::Range;

use rustc_hash::FxHashMap;

/// A CPU, and the times between which it lost records.
pub(crate) type Gap = (u32, Range<u64>);

/// When each CPU lost records.
#[derive(Clone, Debug, Default)]
pub struct Gaps {
    /// In order of time.
    by_cpu: FxHashMap<u32, Vec<Range<u64>>>,
    found_late: u64,
}

impl Gaps {
    /// Whether this CPU, or with `None` any, may have lost a record between two times.
    #[inline]
    pub fn overlap(&self, cpu: Option<u32>, span: &Range<u64>) -> bool {
        let overlaps = |gaps: &Vec<Range<u64>>| {
            let next = gaps.get(gaps.partition_point(|gap| gap.end <= span.start));
            next.is_some_and(|gap| gap.start < span.end)
        };
        match cpu {
            Some(cpu) => self.by_cpu.get(&cpu).is_some_and(overlaps),
            None => self.by_cpu.values().any(overlaps),
        }
    }

    /// How many were found only after the reader had given out records from within them.
    pub fn found_late(&self) -> u64 {
        self.found_late
    }

    #[inline]
    pub(crate) fn extend(&mut self, found: Vec<Gap>, last_given: u64) {
        for (cpu, mut gap) in found {
            self.found_late += u64::from(gap.start < last_given);
            let gaps = self.by_cpu.entry(cpu).or_default();
            while let Some(last) = gaps.pop_if(|last| last.end > gap.start) {
                gap = last.start.min(gap.start)..last.end.max(gap.end);
            }
            gaps.push(gap);
        }
    }
}
