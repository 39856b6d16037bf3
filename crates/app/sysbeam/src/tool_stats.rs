//! `--tool_stats`: a source that counts what passes through it.

use std::io::Write;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use sysbeam_stream::layout::{PAYLOAD_FILE, PAYLOAD_SAME_NAME, PAYLOAD_SOCKET};
use sysbeam_stream::{Completion, Record, Records, Source};
use sysbeam_text::Error;

/// The figures, which are printed when the source is done with.
#[derive(Default)]
struct Figures {
    records: u64,
    bytes: u64,
    calls: u64,
    names_sent: u64,
    names_reused: u64,
    lost: u64,
}

struct Metered {
    source: Box<dyn Source>,
    figures: Figures,
}

/// `source`, with its figures on standard error at its end.
pub fn metered(source: Box<dyn Source>) -> Box<dyn Source> {
    Box::new(Metered { source, figures: Figures::default() })
}

impl Figures {
    fn add(&mut self, bytes: &[u8]) {
        self.records += 1;
        self.bytes += bytes.len() as u64;
        let payloads = match Record::parse(bytes) {
            Ok(Record::Enter(_, payloads)) => {
                self.calls += 1;
                payloads
            }
            Ok(Record::Exit(_, payloads) | Record::Fragment(_, payloads)) => payloads,
            Ok(Record::End(end)) => return self.lost = end.lost,
            _ => return,
        };
        for (head, _) in payloads {
            self.names_sent += u64::from(matches!(head.kind, PAYLOAD_FILE | PAYLOAD_SOCKET));
            self.names_reused += u64::from(head.kind == PAYLOAD_SAME_NAME);
        }
    }
}

impl Drop for Figures {
    fn drop(&mut self) {
        let mut lines = vec![
            ("records", self.records),
            ("bytes", self.bytes),
            ("calls_sent", self.calls),
            ("names_sent", self.names_sent),
            ("names_reused", self.names_reused),
            ("lost", self.lost),
        ];
        if let Ok(usage) = getrusage(UsageWho::RUSAGE_SELF) {
            lines.push((
                "cpu_ms",
                (usage.user_time() + usage.system_time()).num_milliseconds() as u64,
            ));
            lines.push(("max_rss_kb", usage.max_rss() as u64));
        }
        let lines: String =
            lines.iter().map(|(name, number)| format!("{name:>13}: {number}\n")).collect();
        let _ = write!(std::io::stderr(), "Stats:\n{lines}");
    }
}

impl Source for Metered {
    fn next_batch(&mut self) -> Result<Option<&[u8]>, Error> {
        let batch = self.source.next_batch()?;
        Records(batch.unwrap_or_default()).flatten().for_each(|record| self.figures.add(record));
        Ok(batch)
    }

    fn stop(&mut self) {
        self.source.stop();
    }

    fn finish(self: Box<Self>) -> Result<Completion, Error> {
        self.source.finish()
    }
}
