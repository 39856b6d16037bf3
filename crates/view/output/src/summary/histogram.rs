//! A picture of how long calls took.

use std::io::Write;

use sysbeam_decode::Stats;

const BAR_WIDTH: usize = 40;

/// Three significant digits, with the unit that suits.
fn time(nanoseconds: u64) -> String {
    let units = [(1_000_000_000, "s"), (1_000_000, "ms"), (1000, "us")];
    let Some((scale, unit)) = units.into_iter().find(|(scale, _)| nanoseconds >= *scale) else {
        return format!("{nanoseconds} ns");
    };
    let decimals = 2_usize.saturating_sub((nanoseconds / scale).ilog10() as usize);
    format!("{:.decimals$} {unit}", nanoseconds as f64 / scale as f64)
}

/// Appends a line for each power of two from the fastest call to the slowest.
pub fn put(out: &mut Vec<u8>, stats: &Stats) {
    let mut octaves = [0_u64; 64];
    for bucket in stats.buckets() {
        let calls = &mut octaves[bucket.from.max(1).ilog2() as usize];
        *calls = calls.saturating_add(bucket.calls);
    }
    let is_used = |calls: &u64| *calls > 0;
    let (Some(first), Some(last)) =
        (octaves.iter().position(is_used), octaves.iter().rposition(is_used))
    else {
        return;
    };
    let most = u128::from(octaves.into_iter().max().unwrap_or(1));
    for (octave, &calls) in octaves.iter().enumerate().take(last + 1).skip(first) {
        let from = 1_u64 << octave;
        let bar = "#".repeat((u128::from(calls) * BAR_WIDTH as u128).div_ceil(most) as usize);
        let (from, to) = (time(from), time(from.saturating_mul(2)));
        let _ = writeln!(out, "       {from:>8} .. {to:<8} {calls:9} |{bar:BAR_WIDTH$}|");
    }
    out.push(b'\n');
}
