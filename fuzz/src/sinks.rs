//! Each style of output, with all its options on.

use std::cell::RefCell;
use std::io::{self, Write};
use std::rc::Rc;

use sysbeam_decode::{Detail, Sink};
use sysbeam_output::strace::*;
use sysbeam_output::{Buffer, Format, PerfOptions, PerfSink, Target, Timestamps};

use crate::assert_one_line;

const DETAIL: Detail =
    Detail { limit: 8, verbose: true, follow_structures: true, bare_structures: false };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Json,
    Perf,
    Strace,
    /// With dumps, stacks and the summary, so a call can have several lines.
    FullStrace,
}

#[derive(Clone, Default)]
pub struct Written(Rc<RefCell<Vec<u8>>>);

impl Write for Written {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn strace_options(is_full: bool) -> StraceOptions {
    let dumped = if is_full { NumberSet::all() } else { NumberSet::default() };
    let times = [Column::Time(Statistic::Total), Column::Wall(Statistic::Average)];
    let columns = [&times[..], &[Column::Percent, Column::Calls, Column::Errors, Column::Name]];
    let summary = SummaryTable {
        columns: columns.concat(),
        sort_by: Some(times[0]),
        is_wall_clock: false,
        overhead: 1,
    };
    StraceOptions {
        constants: if is_full { ConstantStyle::Both } else { ConstantStyle::Names },
        labels: Labels {
            path: true,
            socket: true,
            device: true,
            pidfd: true,
            eventfd: true,
            signalfd: true,
        },
        pid_prefix: PidPrefix::WhileSeveral,
        names_pids: true,
        translates_pids: true,
        absolute_time: Some((Clock::TimeOfDay, 9)),
        relative_time: Some(6),
        call_time: Some(6),
        shows_ip: true,
        shows_number: true,
        shows_argument_names: is_full,
        quiet: Quiet { attach: true, personality: !is_full, ..Quiet::default() },
        dumped_reads: dumped.clone(),
        dumped_writes: dumped,
        summary: is_full.then_some(summary),
        frame_limit: if is_full { 8 } else { 0 },
        ..StraceOptions::showing(DETAIL)
    }
}

pub fn format_sink(name: &str, out: Buffer) -> Box<dyn Sink> {
    let target =
        Target { out, own_file: None, is_standard_error: false, detail: DETAIL, threads: None };
    Format::named(name).unwrap().sink.unwrap()(target)
}

impl Style {
    pub fn sink(self, out: Box<dyn Write>) -> Box<dyn Sink> {
        let out = Buffer::new(out, |line| assert_one_line(line.as_bytes()));
        match self {
            Style::Json => format_sink("json", out),
            Style::Perf => {
                let (detail, timestamps) = (Detail::with_limit(8), Timestamps::TimeOfDay);
                let options =
                    PerfOptions { detail, timestamps, color: false, uses_print_format: false };
                Box::new(PerfSink::new(out, options))
            }
            Style::Strace | Style::FullStrace => {
                let options = strace_options(self == Style::FullStrace);
                Box::new(StraceSink::new(StraceOutput::Together(out), options))
            }
        }
    }

    /// Lets `write` use a sink, checks each line that comes of it, and returns them.
    pub fn checked_lines(self, write: impl FnOnce(Box<dyn Sink>)) -> Vec<String> {
        self.checked_output(|out| write(self.sink(out)))
    }

    /// The same for another sink that writes in this style.
    pub fn checked_output(self, write: impl FnOnce(Box<dyn Write>)) -> Vec<String> {
        let written = Written::default();
        write(Box::new(written.clone()));
        let text = written.0.take();
        let lines = text.split_inclusive(|&byte| byte == b'\n');
        for line in lines.clone().map(|line| line.strip_suffix(b"\n").unwrap_or(line)) {
            if self == Style::Json {
                assert_one_line(line);
                let parsed = serde_json::from_slice::<serde_json::Map<_, _>>(line);
                parsed.unwrap_or_else(|cause| panic!("{cause}: {}", line.escape_ascii()));
            } else {
                // Stacks are indented with tabs.
                assert_one_line(line.trim_ascii_start());
            }
        }
        lines.map(|line| String::from_utf8_lossy(line).into()).collect()
    }
}
