//! `report --stats`: how many records there are of each type.

use std::collections::BTreeMap;
use std::io::Write;

use sysbeam_perfdata::{Body, Kind, Metadata};
use sysbeam_text::Result;

use crate::groups::Groups;
use crate::input::Input;
use crate::text::Escaped;

#[derive(Default)]
pub(super) struct Counts {
    /// `None` gathers the unknown types.
    kinds: BTreeMap<Option<Kind>, u64>,
    /// The samples and the lost samples of each event.
    events: BTreeMap<usize, (u64, u64)>,
}

impl Counts {
    pub fn gather(&mut self, input: &mut Input) -> Result<()> {
        let mut groups = Groups::default();
        input.for_each_stored(|record, body| {
            *self.kinds.entry(record.kind.name().and(Some(record.kind))).or_default() += 1;
            match (body, record.event()) {
                (Body::Sample(sample), _) => groups.split(sample, record.metadata, |sample| {
                    self.events.entry(sample.event).or_default().0 += 1;
                    Ok(())
                })?,
                (Body::LostSamples(count), Some(event)) => {
                    let lost = &mut self.events.entry(event).or_default().1;
                    *lost = lost.saturating_add(*count);
                }
                _ => {}
            }
            Ok(())
        })
    }

    pub fn print(&self, metadata: &Metadata, out: &mut dyn Write) -> Result<()> {
        let total: u64 = self.kinds.values().sum();
        writeln!(out, "\nAggregated stats:\n{:>16} events: {total:10}", "TOTAL")?;
        for (kind, count) in &self.kinds {
            let (name, share) =
                (kind.and_then(Kind::name).unwrap_or("UNKNOWN"), *count as f64 / total as f64);
            writeln!(out, "{name:>16} events: {count:10}  ({:4.1}%)", 100.0 * share)?;
        }
        for (event, (samples, lost)) in &self.events {
            writeln!(out, "{} stats:", Escaped(&metadata.events()[*event].name))?;
            for (name, count) in [("SAMPLE", samples), ("LOST_SAMPLES", lost)] {
                if *count > 0 {
                    writeln!(out, "{name:>16} events: {count:10}")?;
                }
            }
        }
        Ok(())
    }
}
