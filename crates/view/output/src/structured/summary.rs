//! The members of a `summary` line, which is one table.

use sysbeam_decode::{BlockedCall, Group, Grouping, Stats, Subject, Summary, SummaryOptions};

use super::why::add_split;
use super::{Piece, Tree};
use crate::summary::{errno_name, limited};

/// `key` makes a member of the line, or a field of a row.
fn add_stats(
    out: &mut impl Tree,
    key: fn(&'static str) -> Piece<'static>,
    stats: &Stats,
    options: &SummaryOptions,
) {
    for (name, number) in [
        ("calls", Some(stats.calls)),
        ("errors", Some(stats.errors())),
        ("untimed", Some(stats.untimed())),
        ("bytes_read", Some(stats.bytes_read)),
        ("bytes_written", Some(stats.bytes_written)),
        ("total_ns", Some(stats.total)),
        ("min_ns", stats.min()),
        ("avg_ns", stats.mean()),
        ("max_ns", stats.max()),
        ("stddev_ns", stats.deviation().map(|deviation| deviation.round() as u64)),
        ("p50_ns", stats.percentile(50)),
        ("p99_ns", stats.percentile(99)),
    ] {
        out.add(key(name));
        out.add(number.map_or(Piece::Null, Piece::Unsigned));
    }
    if options.shows_split {
        add_split(out, key, &stats.split);
    }
    out.add(key("errnos"));
    out.object(|out| {
        for (number, calls) in stats.errnos() {
            out.field(&errno_name(number), Piece::Unsigned(calls));
        }
    });
    if options.shows_histograms {
        out.add(key("histogram"));
        out.array(stats.buckets(), |out, bucket| {
            out.object(|out| {
                out.field("from_ns", Piece::Unsigned(bucket.from));
                out.field("to_ns", Piece::Unsigned(bucket.to));
                out.field("calls", Piece::Unsigned(bucket.calls));
            });
        });
    }
}

fn add_subject(out: &mut impl Tree, subject: &Subject) {
    let (mode, name) = match subject {
        Subject::Total => ("total", None),
        Subject::Thread(_) => ("thread", None),
        Subject::Comm(name) => ("comm", Some(name)),
        Subject::Cgroup(name) => ("cgroup", Some(name)),
        Subject::File(name) => ("file", Some(name)),
    };
    out.member("mode", Piece::Text(mode));
    if let Subject::Thread(task) = subject {
        out.task(task);
    }
    if let Some(name) = name {
        out.add(Piece::Member(mode));
        out.bytes(name, name.starts_with(b".../"));
    }
}

/// The tables that show. Where they are files, `--max-summary` limits them and not their rows.
pub fn tables(summary: &Summary) -> Vec<&Group> {
    let (groups, options) = (summary.groups(), &summary.options);
    if options.grouping == Grouping::File { limited(groups, options).0 } else { groups }
}

pub fn add_table(out: &mut impl Tree, summary: &Summary, group: &Group) {
    let options = &summary.options;
    add_subject(out, &group.subject);
    if options.shows_runtime {
        out.member("runtime_ns", Piece::Unsigned(group.runtime));
    }
    if summary.uncounted > 0 {
        out.member("uncounted", Piece::Unsigned(summary.uncounted));
    }
    add_stats(out, Piece::Member, &group.total(), options);
    let by_file = options.grouping == Grouping::File;
    let rows = if by_file { group.rows() } else { limited(group.rows(), options).0 };
    out.add(Piece::Member("syscalls"));
    out.array(rows, |out, row| {
        out.object(|out| {
            out.field("name", Piece::Text(&row.name()));
            out.field("abi", Piece::Text(row.abi.name()));
            out.field("nr", Piece::Signed(row.number.into()));
            add_stats(out, Piece::Field, &row.stats, options);
        });
    });
}

/// The members of a `still_blocked` line.
pub fn add_blocked(out: &mut impl Tree, call: &BlockedCall) {
    out.member("name", Piece::Text(&call.name()));
    out.member("abi", Piece::Text(call.abi.name()));
    out.member("nr", Piece::Signed(call.number.into()));
    out.member("waited_ns", Piece::Unsigned(call.waited));
    if call.began_unseen {
        out.member("waited_is_exact", Piece::Bool(false));
    }
}
