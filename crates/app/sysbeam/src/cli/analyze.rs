//! The options of `script` and `report`.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use sysbeam_analyze::{
    CallGraph, FieldChoice, FlameStyle, InputOptions, Key, ProfileOptions, ReportOptions,
    ScriptOptions, Selection,
};
use sysbeam_text::parse_time;

fn sort_key() -> impl TypedValueParser<Value = Key> {
    let names = ["comm", "pid", "cpu", "dso"].map(PossibleValue::new);
    let names = names.into_iter().chain([PossibleValue::new("sym").alias("symbol")]);
    PossibleValuesParser::new(names).map(|name| match name.as_str() {
        "comm" => Key::Comm,
        "pid" => Key::Pid,
        "cpu" => Key::Cpu,
        "dso" => Key::Dso,
        _ => Key::Sym,
    })
}

fn call_graph() -> impl TypedValueParser<Value = CallGraph> {
    PossibleValuesParser::new(["none", "folded"])
        .map(|name| if name == "none" { CallGraph::None } else { CallGraph::Folded })
}

fn cpu_range(text: &str) -> Result<RangeInclusive<u32>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.parse(), last.parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("expected a CPU or a range, such as 2 or 0-3"),
    }
}

fn time_range(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let time = |text: &str, absent: u64| match text {
        "" => Some(absent),
        _ => parse_time(text, Some(Duration::from_secs(1))).map(|time| time.as_nanos() as u64),
    };
    let (start, stop) = text.split_once(',').unwrap_or((text, ""));
    match (time(start, 0), time(stop, u64::MAX)) {
        _ if text.contains('%') => {
            Err("percentages are not supported; give seconds, such as 12.5,13")
        }
        (Some(start), Some(stop)) if start <= stop => Ok(start..=stop),
        (Some(_), Some(_)) => Err("the span ends before it starts"),
        _ => Err("expected seconds, such as 12.5,13"),
    }
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Input")]
struct InputArgs {
    /// The recording; `-` is standard input [default: perf.data, or a pipe on standard input]
    #[arg(short, long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Look for the recorded programs and libraries below this directory
    #[arg(long, value_name = "DIR", default_value = "/")]
    symfs: PathBuf,
    /// A copy of the recording machine's /proc/kallsyms
    #[arg(long, value_name = "FILE")]
    kallsyms: Option<PathBuf>,
}

impl InputArgs {
    fn resolve(self) -> InputOptions {
        InputOptions { input: self.input, symfs: self.symfs, kallsyms: self.kallsyms }
    }
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Filters")]
struct SelectionArgs {
    /// Only these processes
    #[arg(long, value_name = "PID,...", value_delimiter = ',')]
    pid: Vec<u32>,
    /// Only these threads
    #[arg(long, value_name = "TID,...", value_delimiter = ',')]
    tid: Vec<u32>,
    /// Only threads with these names
    #[arg(short, long, visible_alias = "comm", value_name = "NAME,...", value_delimiter = ',')]
    comms: Vec<String>,
    /// Only these CPUs, such as 0,2-3
    #[arg(short = 'C', long, value_name = "LIST", value_delimiter = ',', value_parser = cpu_range)]
    cpu: Vec<RangeInclusive<u32>>,
    /// Only this span, in seconds as printed; either end may be left out, and spaces part several
    #[arg(long, value_name = "START,STOP", value_delimiter = ' ', value_parser = time_range)]
    time: Vec<RangeInclusive<u64>>,
}

impl SelectionArgs {
    fn resolve(self) -> Selection {
        Selection {
            pid: self.pid,
            tid: self.tid,
            comms: self.comms,
            cpu: self.cpu,
            time: self.time,
        }
    }
}

#[derive(Debug, clap::Args)]
pub struct ScriptOptionArgs {
    #[command(flatten)]
    input: InputArgs,
    /// What to print, of comm, pid, tid, cpu, time, period, event, trace, addr, ip, sym, symoff, dso; +FIELD
    /// and -FIELD change the default; a prefix trace:, sw:, hw: or raw: limits it to such events
    #[arg(short = 'F', long, value_name = "LIST", allow_hyphen_values = true, value_parser = |text: &str| FieldChoice::parse(text).map_err(|error| error.to_string()), help_heading = "Output")]
    fields: Vec<FieldChoice>,
    #[command(flatten)]
    selection: SelectionArgs,
    /// Times to the nanosecond
    #[arg(long, help_heading = "Output")]
    ns: bool,
    /// Leave out call chains
    #[arg(short = 'G', long, help_heading = "Output")]
    hide_call_graph: bool,
    /// Begin with the recording's header
    #[arg(long, help_heading = "Output")]
    header: bool,
    /// Show only the recording's header
    #[arg(long, help_heading = "Output")]
    header_only: bool,
    /// Show the topology in the header too
    #[arg(short = 'I', long, help_heading = "Output")]
    show_info: bool,
    /// One JSON object a line
    #[arg(long, conflicts_with_all = ["fields", "ns", "header", "header_only", "show_info"], help_heading = "Output")]
    json: bool,
}

impl ScriptOptionArgs {
    pub fn resolve(self) -> ScriptOptions {
        ScriptOptions {
            input: self.input.resolve(),
            fields: self.fields,
            selection: self.selection.resolve(),
            ns: self.ns,
            hide_call_graph: self.hide_call_graph,
            header: self.header,
            header_only: self.header_only,
            show_info: self.show_info,
            json: self.json,
        }
    }
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Profile")]
struct ProfileArgs {
    /// What a row stands for
    #[arg(
        short,
        long,
        value_name = "KEY,...",
        value_delimiter = ',',
        value_parser = sort_key(),
        default_value = "comm,dso,sym"
    )]
    sort: Vec<Key>,
    /// Add a column with the number of samples
    #[arg(short = 'n', long)]
    show_nr_samples: bool,
    /// With call chains: leave out the column that counts a function's callees too
    #[arg(long)]
    no_children: bool,
    /// With call chains: list under each row the chains that end in it
    #[arg(short = 'g', long, value_name = "STYLE", num_args = 0..=1, default_missing_value = "folded", value_parser = call_graph())]
    call_graph: Option<CallGraph>,
    /// Leave out the rows below this percentage
    #[arg(long, value_name = "PERCENT", default_value_t = 0.0)]
    percent_limit: f64,
}

impl ProfileArgs {
    fn resolve(self) -> ProfileOptions {
        ProfileOptions {
            sort: self.sort,
            show_nr_samples: self.show_nr_samples,
            no_children: self.no_children,
            call_graph: self.call_graph,
            percent_limit: self.percent_limit,
        }
    }
}

#[derive(Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("view").conflicts_with_all(["ProfileArgs", "SelectionArgs"])))]
#[command(group(clap::ArgGroup::new("flames").conflicts_with_all(["ProfileArgs", "view", "header", "show_info"])))]
pub struct ReportOptionArgs {
    #[command(flatten)]
    input: InputArgs,
    /// Show only the recording's header
    #[arg(long, group = "view", help_heading = "In place of the profile")]
    header_only: bool,
    /// Count the records of each type
    #[arg(long, group = "view", help_heading = "In place of the profile")]
    stats: bool,
    /// List the BPF programs that were saved, with their maps and attachments
    #[arg(long, group = "view", help_heading = "In place of the profile")]
    bpf: bool,
    /// List the instructions of a BPF program, with its source lines
    #[arg(long, group = "view", value_name = "ID", help_heading = "In place of the profile")]
    bpf_dump: Option<u32>,
    /// Write a line for each stack, with its weight, as flame graph tools read them
    #[arg(long, group = "flames", help_heading = "In place of the profile")]
    folded: bool,
    /// Write a flame graph, as SVG
    #[arg(long, group = "flames", help_heading = "In place of the profile")]
    flamegraph: bool,
    /// What a stack weighs: its samples, or the nanoseconds of its calls in a `trace record` [default: samples]
    #[arg(long, requires = "flames", value_parser = ["samples", "calls"], help_heading = "In place of the profile")]
    weight: Option<String>,
    /// With --bpf: a JSON array, as bpftool's
    #[arg(long, requires = "bpf", conflicts_with_all = ["header", "show_info", "header_only", "stats", "bpf_dump"], help_heading = "Output")]
    json: bool,
    /// Begin with the recording's header
    #[arg(long, help_heading = "Output")]
    header: bool,
    /// Show the topology and build ids in the header too
    #[arg(short = 'I', long, help_heading = "Output")]
    show_info: bool,
    /// Plain text, which is the only interface
    #[arg(long, help_heading = "Output")]
    stdio: bool,
    #[command(flatten)]
    profile: ProfileArgs,
    #[command(flatten)]
    selection: SelectionArgs,
}

impl ReportOptionArgs {
    pub fn resolve(self) -> ReportOptions {
        ReportOptions {
            input: self.input.resolve(),
            header_only: self.header_only,
            stats: self.stats,
            bpf: self.bpf,
            bpf_dump: self.bpf_dump,
            flames: (self.folded.then_some(FlameStyle::Folded))
                .or(self.flamegraph.then_some(FlameStyle::Svg)),
            weighs_calls: self.weight.is_some_and(|weight| weight == "calls"),
            json: self.json,
            header: self.header,
            show_info: self.show_info,
            profile: self.profile.resolve(),
            selection: self.selection.resolve(),
        }
    }
}
