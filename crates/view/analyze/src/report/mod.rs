//! `sysbeam report`: a recording's header, statistics, profile and BPF state.

mod bpf;
mod event_line;
pub(crate) mod flames;
pub(crate) mod header;
pub(crate) mod profile;
mod stats;
mod table;

use std::io::Write;

use sysbeam_perfdata::Order;
use sysbeam_text::Result;

use crate::input::{Input, InputOptions};
use crate::selection::Selection;

/// The options of `sysbeam report`.
#[derive(Clone, Debug, Default)]
pub struct ReportOptions {
    pub input: InputOptions,
    pub header_only: bool,
    pub stats: bool,
    pub bpf: bool,
    /// The id of the BPF program to list.
    pub bpf_dump: Option<u32>,
    pub flames: Option<flames::FlameStyle>,
    /// The flames are of the time in calls, which only a replay knows: see `CallFlames`.
    pub weighs_calls: bool,
    pub json: bool,
    pub header: bool,
    /// The header has the topology too.
    pub show_info: bool,
    pub profile: profile::ProfileOptions,
    pub selection: Selection,
}

pub(crate) fn run(options: &ReportOptions, out: &mut dyn Write) -> Result<()> {
    let only_metadata = options.header_only || options.bpf || options.bpf_dump.is_some();
    let order = if only_metadata || options.stats { Order::File } else { Order::Time };
    let mut input = Input::open(&options.input, order, false)?;
    if let Some(style) = options.flames {
        let drawn = flames::of_samples(style, options, &mut input, out);
        input.warn();
        return drawn;
    }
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
