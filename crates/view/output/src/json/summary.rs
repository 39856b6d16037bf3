//! A `summary` object for each table.

use std::io::Write;

use sysbeam_decode::{Grouping, Row, Stats, Subject, Summary};

use super::JsonSink;
use super::strings::{put_bytes, put_string};
use crate::buffer::Put;
use crate::summary::{errno_name, limited};

impl JsonSink {
    /// Writes each item with commas between them.
    fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut put: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            self.out.put(if index > 0 { "," } else { "" });
            put(self, item);
        }
    }

    fn stats(&mut self, stats: &Stats, shows_histogram: bool) {
        for (key, number) in [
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
            self.number(key, number);
        }
        self.out.put(",\"errnos\":{");
        self.list(stats.errnos(), |sink, (number, calls)| {
            let _ = write!(sink.out, "\"{}\":{calls}", errno_name(number));
        });
        self.out.push(b'}');
        if shows_histogram {
            self.out.put(",\"histogram\":[");
            self.list(stats.buckets(), |sink, bucket| {
                let (from, to, calls) = (bucket.from, bucket.to, bucket.calls);
                let _ = write!(sink.out, "{{\"from_ns\":{from},\"to_ns\":{to},\"calls\":{calls}}}");
            });
            self.out.push(b']');
        }
    }

    fn row(&mut self, row: &Row, shows_histogram: bool) {
        self.out.put("{\"name\":");
        put_string(&mut self.out, &row.name());
        self.key("abi");
        put_string(&mut self.out, row.abi.name());
        self.number("nr", Some(row.number));
        self.stats(&row.stats, shows_histogram);
        self.out.push(b'}');
    }

    fn subject(&mut self, subject: &Subject) {
        let (mode, name) = match subject {
            Subject::Total => ("total", None),
            Subject::Thread(_) => ("thread", None),
            Subject::Comm(name) => ("comm", Some(name)),
            Subject::Cgroup(name) => ("cgroup", Some(name)),
            Subject::File(name) => ("file", Some(name)),
        };
        self.key("mode");
        put_string(&mut self.out, mode);
        if let Subject::Thread(task) = subject {
            self.task(task);
        }
        if let Some(name) = name {
            self.key(mode);
            put_bytes(&mut self.out, name, name.starts_with(b".../"));
        }
    }

    pub(super) fn put_summary(&mut self, time: u64, summary: &Summary) {
        let (groups, options) = (summary.groups(), &summary.options);
        let by_file = options.grouping == Grouping::File;
        for group in if by_file { limited(groups, options).0 } else { groups } {
            self.open("summary", time);
            self.subject(&group.subject);
            if options.shows_runtime {
                self.number("runtime_ns", Some(group.runtime));
            }
            if summary.uncounted > 0 {
                self.number("uncounted", Some(summary.uncounted));
            }
            self.stats(&group.total(), options.shows_histograms);
            self.out.put(",\"syscalls\":[");
            let rows = if by_file { group.rows() } else { limited(group.rows(), options).0 };
            self.list(rows, |sink, row| sink.row(row, options.shows_histograms));
            self.out.push(b']');
            self.close();
        }
    }
}
