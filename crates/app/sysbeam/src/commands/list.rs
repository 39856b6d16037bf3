//! `sysbeam list`

use std::ffi::OsString;
use std::fmt::Write as _;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use sysbeam_abi::{Abi, Call, Group};
use sysbeam_perfevent::{Attr, Counter, PerfEvent, Scope};
use sysbeam_text::{Error, Glob, Mistake};
use sysbeam_tracefmt::tracefs::Tracefs;

use crate::cli;

const ABOUT: &str = "\
Lists what -e can name: system calls, their groups, tracepoints and counters.

Examples:
  sysbeam list 'open*'                   names that match a glob
  sysbeam list %network                  a group, and the calls in it
  sysbeam list sched                     the tracepoints of one system
  sysbeam list -v sched:sched_switch     with the fields that --filter can test";

#[derive(Debug, clap::Parser)]
#[command(bin_name = "sysbeam list", about = ABOUT, infer_long_args = true)]
pub struct ListArgs {
    /// Show each call's arguments and each tracepoint's fields
    #[arg(short, long)]
    verbose: bool,

    /// Only what matches one of these
    #[arg(value_name = "GLOB")]
    patterns: Vec<String>,
}

enum Kind {
    Call(&'static Call),
    Group(Group),
    Counter(Counter),
    Tracepoint,
}

struct Entry {
    name: String,
    kind: Kind,
}

fn groups() -> impl Iterator<Item = (String, Group)> {
    Group::names().filter_map(|name| Some((format!("%{name}"), Group::named(name)?)))
}

fn groups_of(call: &Call) -> impl Iterator<Item = String> {
    groups().filter(|(_, group)| call.groups.contains(*group)).map(|(name, _)| name)
}

/// Whether this machine can count it: virtual ones often have no hardware counters.
fn is_present(counter: &Counter) -> bool {
    let mut attr = Attr { type_: counter.kind, config: counter.config, ..Attr::default() };
    attr.set_disabled(1);
    attr.set_exclude_kernel(1);
    !counter.is_hardware() || PerfEvent::open(&attr, Scope::Thread(0), None).is_ok()
}

fn entries(tracepoints: Vec<(String, String)>) -> Vec<Entry> {
    let mut calls: Vec<_> = Abi::HOST[0].table().calls_and_requests().collect();
    calls.sort_by_key(|call| call.name);
    calls.dedup_by_key(|call| call.name);
    let calls = calls.into_iter().map(|call| (call.name.into(), Kind::Call(call)));
    let groups = groups().map(|(name, group)| (name, Kind::Group(group)));
    let counters = Counter::ALL.iter().filter(|counter| is_present(counter));
    let counters = counters.map(|counter| (counter.name.into(), Kind::Counter(*counter)));
    let tracepoints = tracepoints
        .into_iter()
        .map(|(system, name)| (format!("{system}:{name}"), Kind::Tracepoint));
    let all = calls.chain(groups).chain(counters).chain(tracepoints);
    all.map(|(name, kind)| Entry { name, kind }).collect()
}

impl Entry {
    fn matches(&self, pattern: &Glob) -> bool {
        // `%net` is another name for `%network`.
        let text = String::from_utf8_lossy(pattern.text());
        let named_group = text.strip_prefix('%').and_then(Group::named);
        pattern.matches(&self.name)
            || match &self.kind {
                Kind::Call(call) => {
                    named_group.is_some_and(|group| call.groups.contains(group))
                        || text.starts_with('%') && groups_of(call).any(|it| pattern.matches(&it))
                }
                Kind::Counter(counter) => counter.alias == &*text,
                Kind::Tracepoint => self.name.split(':').any(|part| part == &*text),
                Kind::Group(group) => named_group == Some(*group),
            }
    }

    fn description(&self) -> String {
        match &self.kind {
            Kind::Call(call) => {
                let kind = if call.is_direct() { "system call" } else { "io_uring request" };
                groups_of(call).fold(kind.into(), |text, group| text + " " + &group)
            }
            Kind::Group(group) => {
                let calls =
                    Abi::HOST[0].table().calls().filter(|call| call.groups.contains(*group));
                format!("group of {} calls", calls.count())
            }
            Kind::Counter(counter) if counter.is_hardware() => "hardware counter".into(),
            Kind::Counter(_) => "software counter".into(),
            Kind::Tracepoint => "tracepoint".into(),
        }
    }

    fn details(&self, tracefs: Option<&Tracefs>) -> Vec<String> {
        if let Kind::Call(call) = self.kind {
            return call.arguments.shown_fields().map(|field| field.name.into()).collect();
        }
        let format =
            self.name.split_once(':').and_then(|(system, name)| tracefs?.format(system, name).ok());
        let fields = format.iter().flat_map(|format| format.fields());
        let describe = |field: &sysbeam_tracefmt::Field| {
            let kind = if field.is_text() { "string" } else { field.type_name() };
            let is_array = !field.is_text() && !field.is_scalar() && !kind.ends_with(']');
            let kind = kind.trim_start_matches("__data_loc ").trim_start_matches("__rel_loc ");
            format!("{}: {kind}{}", field.name(), if is_array { "[]" } else { "" })
        };
        fields.map(describe).collect()
    }
}

pub fn run(arguments: &[OsString]) -> Result<ExitCode, Error> {
    let args: ListArgs = cli::parse(arguments)?;
    let patterns: Vec<Glob> = args.patterns.iter().map(Glob::new).collect::<Result<_, _>>()?;
    let opened = Tracefs::open().and_then(|tracefs| Ok((tracefs.events()?, tracefs)));
    let (tracepoints, tracefs) = match opened {
        Ok((tracepoints, tracefs)) => (tracepoints, Some(tracefs)),
        Err(cause) => {
            crate::messages::tell(format_args!("tracepoints are left out: {cause}"));
            (Vec::new(), None)
        }
    };
    let entries = entries(tracepoints);
    if let Some(text) = patterns.iter().find(|it| !entries.iter().any(|entry| entry.matches(it))) {
        let text = &*String::from_utf8_lossy(text.text());
        let mistake = Mistake::new(format!("nothing matches `{text}`"), text, 0..text.len());
        let names = entries.iter().map(|entry| &entry.name);
        return Err(Error::other(mistake.offering(names, "`*` matches any part of a name")));
    }
    let is_wanted =
        |entry: &&Entry| patterns.is_empty() || patterns.iter().any(|it| entry.matches(it));
    let mut text = String::new();
    for entry in entries.iter().filter(is_wanted) {
        let _ = writeln!(text, "{:<47} {}", entry.name, entry.description());
        for detail in if args.verbose { entry.details(tracefs.as_ref()) } else { Vec::new() } {
            let _ = writeln!(text, "    {detail}");
        }
    }
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::other(format!("cannot write the list: {cause}")))
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}
