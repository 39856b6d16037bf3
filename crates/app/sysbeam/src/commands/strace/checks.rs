//! Options that do not go together.

use std::io::Write;
use std::path::Path;

use sysbeam_text::Error;

use super::args::StraceArgs;

/// Tells the user something that does not keep the trace from starting.
pub fn warn(message: &str) {
    let _ = writeln!(std::io::stderr(), "strace: {message}");
}

impl StraceArgs {
    /// The options that change a call's line, and whether each is given.
    fn line_options(&self) -> [(&'static str, bool); 17] {
        let lines = &self.lines;
        [
            ("-a", lines.columns.is_some()),
            ("-e raw", lines.raw.is_some()),
            ("-e read", lines.read.is_some()),
            ("-e write", lines.write.is_some()),
            ("-e abbrev", lines.abbrev.is_some()),
            ("-e verbose", lines.verbose.is_some()),
            ("-e namespace", lines.namespace.is_some()),
            ("-x", lines.hex_count > 0 || lines.strings_in_hex.is_some()),
            ("-X", lines.const_print_style.is_some()),
            ("-Y", lines.names_pids),
            ("--decode-pids", !lines.decode_pids.is_empty() || lines.pidns_translation),
            ("-t", lines.time_count > 0 || !lines.absolute_timestamps.is_empty()),
            ("-r", lines.relative_timestamps.is_some()),
            ("-T", lines.syscall_times.is_some()),
            ("-i", lines.instruction_pointer),
            ("-n", lines.syscall_number),
            ("-N", lines.arg_names),
        ]
    }

    /// Fails for options that conflict, and warns of those that have no effect.
    pub fn check(&self) -> Result<(), Error> {
        self.refused.check()?;
        let (target, files, summary) = (&self.target, &self.files, &self.summary);
        let (counts, separately) = (summary.is_wanted(), self.writes_separately());
        self.output.refuse_text_options(&self.line_options())?;
        self.output.refuse_text_options(&[("-c or -C", counts), ("-ff", separately)])?;
        self.output.check_services(self.common.has_services() || target.input.is_some())?;
        let (file, appends) = (files.file.as_deref().map(Path::new), files.output_append_mode);
        self.output.check_binary(file, !target.command.is_empty(), &[("-A", appends)])?;
        self.flight.refuse_summary(counts)?;
        let is_daemon = target.daemon_count > 0 || target.daemonize.is_some();
        let conflicts = [
            (
                target.command.is_empty() && is_daemon,
                "-D needs a command, which takes the tracer's place",
            ),
            (
                summary.summary_only && self.why.finds_causes,
                "--why adds to the calls' lines, and -c has none; use -C, or `sysbeam trace -s --why`",
            ),
            (
                target.input.is_some() && self.lines.namespace.is_some(),
                "-e namespace needs a live target, since a recording has no namespaces",
            ),
            (target.daemon_count > 3, "-D can be given at most three times"),
            (
                counts && separately,
                "-c and -C write one table for all threads, and -ff a file for each; use -f",
            ),
            (
                separately && !files.is_file(),
                "-ff writes a file for each thread, so -o must name a file",
            ),
            (!counts && summary.summary_wall_clock, "-w changes the summary; add -c or -C"),
            (!counts && summary.summary_columns.is_some(), "-U changes the summary; add -c or -C"),
        ];
        if let Some((_, problem)) = conflicts.into_iter().find(|(holds, _)| *holds) {
            return Err(Error::usage(problem));
        }
        let names_descriptors = self.lines.descriptor_count > 0 || self.lines.decode_fds.is_some();
        let of_lines = self
            .line_options()
            .into_iter()
            .chain([("-y", names_descriptors), ("--wall-clock", self.output.wall_clock)]);
        let of_files =
            [("-A", files.output_append_mode), ("--output-separately", files.output_separately)];
        let of_summary = [
            ("-S", summary.summary_sort_by.is_some()),
            ("-O", summary.summary_syscall_overhead.is_some()),
        ];
        let idle = (of_lines.filter(|_| summary.summary_only).map(|option| (option, "with -c")))
            .chain(
                of_files
                    .into_iter()
                    .filter(|_| files.file.is_none())
                    .map(|option| (option, "without -o")),
            )
            .chain(
                of_summary
                    .into_iter()
                    .filter(|_| !counts)
                    .map(|option| (option, "without -c or -C")),
            );
        for ((option, _), when) in idle.filter(|((_, is_given), _)| *is_given) {
            warn(&format!("{option} has no effect {when}"));
        }
        Ok(())
    }
}
