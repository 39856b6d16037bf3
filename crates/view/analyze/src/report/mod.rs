//! `sysbeam report`: a recording's header, statistics, profile and BPF state.

mod bpf;
mod event_line;
pub(crate) mod header;
mod profile;
mod stats;
mod table;

use std::io::Write;

use anyhow::Result;
use sysbeam_perfdata::Order;

use crate::input::{Input, InputOptions};
use crate::selection::Selection;

/// The options of `sysbeam report`.
#[derive(Clone, Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("view").conflicts_with_all(["ProfileOptions", "Selection"])))]
pub struct ReportOptions {
    #[command(flatten)]
    input: InputOptions,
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
    profile: profile::ProfileOptions,
    #[command(flatten)]
    selection: Selection,
}

pub(crate) fn run(options: &ReportOptions, out: &mut dyn Write) -> Result<()> {
    let only_metadata = options.header_only || options.bpf || options.bpf_dump.is_some();
    let order = if only_metadata || options.stats { Order::File } else { Order::Time };
    let mut input = Input::open(&options.input, order, false)?;
    let (mut counts, mut profile) = (stats::Counts::default(), profile::Profile::default());
    // What came before any damage is still shown.
    let read = match (only_metadata, options.stats) {
        (true, _) => input.complete_metadata(),
        (_, true) => counts.gather(&mut input),
        _ => profile.gather(options, &mut input),
    };
    let metadata = input.metadata();
    if options.header || options.header_only || options.show_info {
        header::print(metadata, &input.path, options.show_info, out)?;
    }
    let shown = match options.bpf_dump {
        Some(id) => bpf::dump(id, &metadata.features, options.input.kallsyms.as_deref(), out),
        None if options.bpf => bpf::list(&metadata.features, options.json, out),
        None if options.stats => counts.print(metadata, out),
        None if options.header_only => Ok(()),
        None if read.is_err() && profile.is_empty() => Ok(()),
        None => profile.print(&options.profile, &input, out),
    };
    out.flush()?;
    input.warn();
    read.and(shown)
}
