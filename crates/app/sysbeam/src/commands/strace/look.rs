//! From the options to how the trace looks, and what must be captured for that.

use std::env;

use sysbeam_abi::{Abi, Call, Group};
use sysbeam_decode::Detail;
use sysbeam_output::strace::{
    Clock, Column, Labels, NumberSet, Palette, PidPrefix, Precision, Quiet, StraceOptions,
    SummaryTable, Transfer,
};
use sysbeam_plan::{Capture, Naming, Plan, Search, Selection, planned_calls};
use sysbeam_text::Escapes;

use super::args::{LineArgs, StraceArgs, SummaryArgs};
use super::values::{DescriptorDetail, Message, PidDetail};
use crate::config::Planner;

const USUAL_COLUMN: u16 = 40;
/// Bytes captured of each buffer that may be dumped.
const DUMP_LIMIT: u64 = 8 << 20;

impl SummaryArgs {
    pub fn is_wanted(&self) -> bool {
        self.summary_only || self.summary
    }

    pub fn table(&self) -> Option<SummaryTable> {
        self.is_wanted().then(|| SummaryTable {
            columns: self.summary_columns.clone().unwrap_or_default().0,
            sort_by: self.summary_sort_by.map_or(Some(Column::Percent), |key| key.0),
            is_wall_clock: self.summary_wall_clock,
            overhead: self.summary_syscall_overhead.unwrap_or(0),
        })
    }
}

impl LineArgs {
    pub fn labels(&self) -> Labels {
        let has = |detail: DescriptorDetail, count| match &self.decode_fds {
            Some(set) => detail.is_in(set),
            None => self.descriptor_count >= count,
        };
        Labels {
            path: has(DescriptorDetail::Path, 1),
            socket: has(DescriptorDetail::Socket, 2),
            device: has(DescriptorDetail::Device, 2),
            pidfd: has(DescriptorDetail::Pidfd, 2),
            eventfd: has(DescriptorDetail::Eventfd, 2),
            signalfd: has(DescriptorDetail::Signalfd, 2),
        }
    }

    fn absolute_time(&self) -> Option<(Clock, Precision)> {
        let given = || self.absolute_timestamps.iter().rev();
        match self.time_count {
            0 if self.absolute_timestamps.is_empty() => None,
            0 => Some((
                given().find_map(|it| it.clock).unwrap_or(Some(Clock::TimeOfDay))?,
                given().find_map(|it| it.precision).unwrap_or(0),
            )),
            1 => Some((Clock::TimeOfDay, 0)),
            2 => Some((Clock::TimeOfDay, 6)),
            _ => Some((Clock::SinceEpoch, 6)),
        }
    }

    fn dumps(&self, transfer: Transfer) -> bool {
        let descriptors = if transfer == Transfer::Read { &self.read } else { &self.write };
        descriptors.as_ref().is_some_and(|set| !set.is_empty())
    }
}

impl StraceArgs {
    /// The messages that are left out.
    pub fn quiet(&self) -> NumberSet {
        let is_unwatched = self.files.file.is_some() && self.target.has_command();
        let in_order = [Message::Attach, Message::Personality, Message::Exit].map(|it| it as u32);
        let first = |count| NumberSet { listed: in_order[..count].to_vec(), is_inverted: false };
        self.files.quiet.clone().unwrap_or(match self.files.quiet_count {
            0 if !is_unwatched => first(0),
            0 | 1 => first(2),
            2 => first(3),
            _ => NumberSet::all(),
        })
    }

    /// How much is shown of the call with this number; for None, only its registers.
    pub fn detail_of(&self) -> impl Fn(Abi, i64) -> Option<Detail> + use<> {
        let LineArgs { raw, abbrev, verbose, no_abbrev, .. } = &self.lines;
        let (raw, abbrev, verbose, no_abbrev) =
            (raw.clone(), abbrev.clone(), verbose.clone(), *no_abbrev);
        let limit = self.output.string_limit;
        move |abi, number| {
            let is_in =
                |calls: &Option<Selection>| calls.as_ref().map(|it| it.contains(abi, number));
            (is_in(&raw) != Some(true)).then(|| Detail {
                verbose: no_abbrev || is_in(&abbrev) == Some(false),
                follow_structures: is_in(&verbose) != Some(false),
                ..Detail::with_limit(limit)
            })
        }
    }

    fn pid_prefix(&self) -> PidPrefix {
        let target = &self.target;
        let starts_with = target.ids().len() + usize::from(target.has_command());
        match self.files.file {
            _ if self.lines.always_show_pid => PidPrefix::Always,
            // Nobody knows how many threads it has.
            None if self.common.own_target().is_some() => PidPrefix::Bracketed,
            None => PidPrefix::WhileSeveral,
            _ if !self.writes_separately() && (target.follows() || starts_with > 1) => {
                PidPrefix::Always
            }
            _ => PidPrefix::Never,
        }
    }

    pub fn text_options(&self, has_color: bool) -> StraceOptions {
        let (lines, filter, quiet) = (&self.lines, &self.filter, self.quiet());
        let has_pid_detail =
            |detail: PidDetail| lines.decode_pids.iter().any(|set| detail.is_in(set));
        let by_count = [Escapes::Octal, Escapes::HexIfBinary, Escapes::AllHex]
            [usize::from(lines.hex_count.min(2))];
        StraceOptions {
            detail_of: Box::new(self.detail_of()),
            shows_service: self.output.show_service,
            shows_causes: self.why.finds_causes,
            column: lines.columns.unwrap_or(USUAL_COLUMN).into(),
            escapes: lines.strings_in_hex.unwrap_or(by_count),
            constants: lines.const_print_style.unwrap_or_default(),
            labels: lines.labels(),
            palette: has_color
                .then(|| Palette::new(&env::var("STRACE_COLORS").unwrap_or_default())),
            pid_prefix: self.pid_prefix(),
            names_pids: lines.names_pids || has_pid_detail(PidDetail::Comm),
            translates_pids: lines.pidns_translation || has_pid_detail(PidDetail::Namespace),
            absolute_time: lines
                .absolute_time()
                .or(self.output.wall_clock.then_some((Clock::TimeOfDay, 6))),
            relative_time: lines.relative_timestamps,
            call_time: lines.syscall_times,
            shows_ip: lines.instruction_pointer,
            shows_number: lines.syscall_number,
            shows_argument_names: lines.arg_names,
            sees_every_call: filter.trace.is_none()
                && filter.statuses().is_none()
                && !filter.looks_at_files()
                && !self.common.filters_calls(),
            quiet: Quiet {
                attach: Message::Attach.is_in(&quiet),
                exit: Message::Exit.is_in(&quiet),
                personality: Message::Personality.is_in(&quiet),
                thread_execve: Message::ThreadExecve.is_in(&quiet),
            },
            signals: filter.signals(),
            dumped_reads: lines.read.clone().unwrap_or_default(),
            dumped_writes: lines.write.clone().unwrap_or_default(),
            shows_lines: !self.summary.summary_only,
            summary: self.summary.table(),
            shows_sources: self.stacks.shows_sources(),
            frame_limit: self.stacks.limit() as usize,
            call_limit: self.target.syscall_limit,
            attached: self.target.attached_threads(self.common.has_children()),
        }
    }
}

impl Planner for StraceArgs {
    fn capture_limit(&self) -> u64 {
        let dumps = self.lines.dumps(Transfer::Read) || self.lines.dumps(Transfer::Write);
        self.output.string_limit.max(if dumps { DUMP_LIMIT } else { 0 })
    }

    fn plan(&self, selection: &Selection, searches: &[Search]) -> Plan {
        let naming = if self.lines.labels() != Labels::default() {
            Naming::Everything
        } else if !self.filter.trace_path.is_empty()
            || self.flight.has_trigger()
            || self.why.finds_causes
            || !self.output.format().is_text()
        {
            Naming::Descriptors
        } else {
            Naming::Off
        };
        let (detail_of, takes_descriptors) = (self.detail_of(), Group::named("desc"));
        let capture_of = |abi, call: &Call| {
            let shown = detail_of(abi, call.number.into()).filter(|_| !self.summary.summary_only);
            let is_dumped = Transfer::of(call).is_some_and(|transfer| self.lines.dumps(transfer));
            let is_searched = self.filter.looks_at_files();
            // A filter must see every descriptor of a long list, shown or not.
            let has_lists =
                is_searched && takes_descriptors.is_some_and(|it| call.groups.contains(it));
            (shown.is_some() || is_dumped || is_searched || self.flight.has_trigger()).then(|| {
                Capture {
                    limit: if is_dumped { self.capture_limit() } else { self.output.string_limit },
                    verbose: has_lists || shown.is_some_and(|detail| detail.verbose),
                    naming,
                }
            })
        };
        let mut captures = planned_calls().map(|(abi, _, call)| capture_of(abi, call));
        match captures.next().flatten().filter(|&first| captures.all(|it| it == Some(first))) {
            Some(of_all) if searches.is_empty() => sysbeam_presets::plan(selection, of_all),
            _ => Plan::compile_each(selection, capture_of, searches),
        }
    }
}
