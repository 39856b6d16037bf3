//! Summaries as tables, laid out as perf trace's are.

mod histogram;

use std::io::{self, Write};

use sysbeam_abi::{Abi, names};
use sysbeam_decode::{
    Event, Group, Grouping, Row, Sink, Split, Stats, Subject, Summary, SummaryOptions,
};
use sysbeam_text::printable;

use crate::buffer::{Buffer, Put};

const CALL_HEADINGS: &str = "
   syscall            calls  errors  total       min       avg       max       stddev       p50       p99
                                     (msec)    (msec)    (msec)    (msec)        (%)     (msec)    (msec)
   --------------- --------  ------ -------- --------- --------- ---------     ------ --------- ---------
";
const FILE_HEADINGS: &str = "   \
      calls errors         read      written     total       avg       max       p50       p99  file
                        (bytes)      (bytes)    (msec)    (msec)    (msec)    (msec)    (msec)
   -------- ------ ------------ ------------ --------- --------- --------- --------- ---------  ----
";

/// What `--why` adds to the three lines of a table's headings.
const SPLIT_HEADINGS: [&str; 3] = [
    "       cpu  runqueue        io     sleep",
    "    (msec)    (msec)    (msec)    (msec)",
    " --------- --------- --------- ---------",
];

/// The split's columns follow those of `p99`.
fn put_headings(out: &mut Vec<u8>, headings: &str, options: &SummaryOptions) {
    if !options.shows_split {
        return out.put(headings);
    }
    let lines = headings.trim_start_matches('\n');
    out.put(&headings[..headings.len() - lines.len()]);
    let column = lines.find("p99").map_or(0, |at| at + "p99".len());
    for (line, more) in lines.lines().zip(SPLIT_HEADINGS) {
        let (before, after) = line.split_at(column.min(line.len()));
        let _ = writeln!(out, "{before}{more}{after}");
    }
}

fn put_split(out: &mut Vec<u8>, stats: &Stats, options: &SummaryOptions) {
    if options.shows_split {
        let Split { cpu, runqueue, io, sleep } = stats.split;
        put_times(out, &[cpu, runqueue, io, sleep].map(|time| stats.max().map(|_| time)));
    }
}

const BLOCKED_HEADINGS: &str = " Still blocked:

   waited (msec)  syscall          thread
   -------------  ---------------  ------
";

/// An error's name, or its number if it has none.
pub(crate) fn errno_name(number: u32) -> String {
    names::errno(number).map_or_else(|| number.to_string(), |errno| errno.name.into())
}

/// The items that `--max-summary` lets show, and how many it hides.
pub(crate) fn limited<T>(mut items: Vec<T>, options: &SummaryOptions) -> (Vec<T>, usize) {
    let all = items.len();
    items.truncate(options.most_rows.unwrap_or(all));
    let hidden = all - items.len();
    (items, hidden)
}

fn put_times(out: &mut Vec<u8>, times: &[Option<u64>]) {
    for time in times {
        out.push(b' ');
        match time {
            Some(time) => crate::perf::put_milliseconds(out, *time, 9),
            None => out.put("        ?"),
        }
    }
}

/// The lines below a row.
fn put_details(out: &mut Vec<u8>, stats: &Stats, options: &SummaryOptions) {
    for (number, calls) in stats.errnos().filter(|_| options.shows_errnos) {
        let _ = writeln!(out, "\t\t\t\t{}: {calls}", errno_name(number));
    }
    if options.shows_histograms {
        histogram::put(out, stats);
    }
}

fn put_hidden(out: &mut Vec<u8>, hidden: usize) {
    if hidden > 0 {
        let _ = writeln!(out, "   ... and {hidden} more");
    }
}

fn put_row(out: &mut Vec<u8>, row: &Row, options: &SummaryOptions) {
    let stats = &row.stats;
    let name = if row.abi == Abi::I386 { format!("{}@32", row.name()).into() } else { row.name() };
    let _ = write!(out, "   {name:<15} {:8} {:6}", stats.calls, stats.errors());
    put_times(out, &[stats.max().map(|_| stats.total), stats.min(), stats.mean(), stats.max()]);
    let _ = match stats.relative_error() {
        Some(percent) => write!(out, " {percent:9.2}%"),
        None => write!(out, " {:>10}", "?"),
    };
    put_times(out, &[stats.percentile(50), stats.percentile(99)]);
    put_split(out, stats, options);
    out.push(b'\n');
    put_details(out, stats, options);
}

fn title(subject: &Subject) -> String {
    match subject {
        Subject::Total => "total".into(),
        Subject::Thread(task) => format!("{} ({})", printable(task.name()), task.tid),
        Subject::Cgroup(path) => format!("cgroup {}", printable(path)),
        Subject::Comm(name) | Subject::File(name) => printable(name),
    }
}

fn put_group(out: &mut Vec<u8>, group: &Group, all_calls: u64, options: &SummaryOptions) {
    let calls = group.calls();
    // For perf a call is two events: its entry and its exit.
    let _ = write!(out, " {}, {} events", title(&group.subject), calls.saturating_mul(2));
    if group.subject != Subject::Total {
        let _ = write!(out, ", {:.1}%", 100.0 * calls as f64 / all_calls.max(1) as f64);
    }
    if options.shows_runtime {
        let _ = write!(out, ", {:.3} msec", group.runtime as f64 / 1e6);
    }
    out.push(b'\n');
    put_headings(out, CALL_HEADINGS, options);
    let (rows, hidden) = limited(group.rows(), options);
    rows.into_iter().for_each(|row| put_row(out, row, options));
    put_hidden(out, hidden);
    out.push(b'\n');
}

fn put_file(out: &mut Vec<u8>, file: &Group, options: &SummaryOptions) {
    let stats = file.total();
    let Stats { calls, bytes_read, bytes_written, .. } = stats;
    let _ = write!(out, "   {calls:8} {:6} {bytes_read:12} {bytes_written:12}", stats.errors());
    put_times(out, &[stats.max().map(|_| stats.total), stats.mean(), stats.max()]);
    put_times(out, &[stats.percentile(50), stats.percentile(99)]);
    put_split(out, &stats, options);
    let _ = write!(out, "  {}", title(&file.subject));
    if options.shows_errnos || options.shows_histograms {
        out.push(b'\n');
        put_details(out, &stats, options);
        out.pop();
    }
}

fn put_blocked(out: &mut Buffer, summary: &Summary) {
    let (calls, hidden) = limited(summary.blocked(), &summary.options);
    if calls.is_empty() {
        return;
    }
    out.put(BLOCKED_HEADINGS);
    for call in calls {
        let name = call.name() + if call.abi == Abi::I386 { "@32" } else { "" };
        let waited =
            format!("{}{:.3}", if call.began_unseen { ">" } else { "" }, call.waited as f64 / 1e6);
        let _ = write!(out, "   {waited:>13}  {name:<15}  {}", title(&Subject::Thread(call.task)));
        out.end_line();
    }
    put_hidden(out, hidden);
}

/// Writes the whole summary.
pub(crate) fn put_summary(out: &mut Buffer, summary: &Summary) {
    let (groups, options) = (summary.groups(), &summary.options);
    out.put("\n Summary of events:\n\n");
    if options.grouping == Grouping::File {
        let (files, hidden) = limited(groups, options);
        put_headings(out, &format!("   {FILE_HEADINGS}"), options);
        for file in files {
            put_file(out, file, options);
            out.end_line();
        }
        put_hidden(out, hidden);
    } else {
        let all_calls = groups.iter().fold(0_u64, |sum, group| sum.saturating_add(group.calls()));
        for group in groups {
            put_group(out, group, all_calls, options);
            out.end_line();
        }
    }
    put_blocked(out, summary);
    if summary.uncounted > 0 {
        let _ = writeln!(out, " LOST: up to {} calls are not counted here!", summary.uncounted);
    }
}

/// Passes on the summary, what concerns the whole trace, and the events that were asked for by name.
pub struct SummaryOnly(pub Box<dyn Sink>);

impl Sink for SummaryOnly {
    fn event(&mut self, event: Event) {
        if event.shows_beside_summary() {
            self.0.event(event);
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
