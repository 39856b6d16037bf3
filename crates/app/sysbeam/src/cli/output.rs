//! sysbeam's own options for output, the same in both tracing commands.

use std::env;
use std::io::{self, IsTerminal};
use std::path::Path;

use clap::ValueEnum;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use sysbeam_decode::{Detail, Sink};
use sysbeam_output::{Buffer, FORMATS, Format, Target};
use sysbeam_text::Error;

use super::values;
use crate::destination::Destination;

pub const DEFAULT_STRING_LIMIT: u64 = 32;

/// The values of `--format` and their help are the rows of the table.
fn format_parser() -> impl TypedValueParser<Value = &'static Format> {
    let values = FORMATS.iter().map(|format| PossibleValue::new(format.name).help(format.help));
    PossibleValuesParser::new(values).map(|name| Format::named(&name).unwrap_or(&FORMATS[0]))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum ColorChoice {
    Auto,
    Always,
    Never,
}

impl ColorChoice {
    pub fn applies_to(self, destination: &Destination) -> bool {
        let is_refused = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let is_dumb = env::var_os("TERM").is_some_and(|terminal| terminal == "dumb");
        self == ColorChoice::Always
            || self == ColorChoice::Auto && destination.is_terminal() && !is_refused && !is_dumb
    }
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// The output's format
    #[arg(long, value_name = "FORMAT", default_value = "text", value_parser = format_parser())]
    format: &'static Format,

    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,

    /// Bytes kept of each data buffer, and elements of each array; paths are always whole
    #[arg(long, value_name = "N", default_value_t = DEFAULT_STRING_LIMIT, value_parser = values::size)]
    pub string_limit: u64,

    /// When to colour the text; auto honours NO_COLOR
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    pub color: ColorChoice,

    /// Times of day in place of relative ones
    #[arg(long)]
    pub wall_clock: bool,

    /// Begin each line with the name of its container, unit or cgroup; the other formats always have it
    #[arg(long)]
    pub show_service: bool,

    /// Exit with status 3, in place of the command's, if any event was lost
    #[arg(long)]
    pub fail_on_loss: bool,
}

impl OutputArgs {
    pub fn format(&self) -> &'static Format {
        Format::named("json").filter(|_| self.json).unwrap_or(self.format)
    }

    /// The format's sink. For text it is the one that `text` makes.
    pub fn sink(
        &self,
        mut destination: Destination,
        detail: Detail,
        threads: Option<usize>,
        text: impl FnOnce(Buffer) -> Box<dyn Sink>,
    ) -> Box<dyn Sink> {
        destination.is_binary = self.format().is_binary;
        let (own_file, is_standard_error) =
            (destination.own_file(), destination.is_standard_error());
        let out = Buffer::new(Box::new(destination), crate::messages::print);
        match self.format().sink {
            Some(sink) => sink(Target { out, own_file, is_standard_error, detail, threads }),
            None => text(out),
        }
    }

    /// Refuses what would spoil a binary format, and the first given one of `others`.
    pub fn check_binary(
        &self,
        file: Option<&Path>,
        has_command: bool,
        others: &[(&str, bool)],
    ) -> Result<(), Error> {
        let Format { name, is_binary: true, .. } = self.format() else { return Ok(()) };
        let problem = match file {
            None => "is binary; name a file with -o".into(),
            Some(file) if file == "-" && has_command => {
                "is binary, and the command shares standard output; name a file with -o".into()
            }
            Some(file) if file == "-" && io::stdout().is_terminal() => {
                "is binary, and standard output is a terminal; name a file with -o".into()
            }
            _ => match others.iter().find(|(_, is_given)| *is_given) {
                Some((option, _)) => format!("does not go with {option}; leave out one of them"),
                None => return Ok(()),
            },
        };
        Err(Error::usage(format!("--format {name} {problem}")))
    }

    /// Refuses `--show-service` where no line can have a name.
    pub fn check_services(&self, can_have_any: bool) -> Result<(), Error> {
        if self.show_service && !can_have_any {
            return Err(Error::usage("--show-service needs -G, --container, --unit or --pod"));
        }
        Ok(())
    }

    /// Refuses the first given option that only text can honour, unless the format is text.
    pub fn refuse_text_options(&self, others: &[(&str, bool)]) -> Result<(), Error> {
        let own = [
            ("--wall-clock", self.wall_clock),
            ("--show-service", self.show_service),
            ("--color always", self.color == ColorChoice::Always),
        ];
        match own.iter().chain(others).find(|(_, is_given)| *is_given && !self.format().is_text()) {
            Some((option, _)) => Err(Error::usage(format!(
                "{option} only changes text; leave it out{}",
                if option.starts_with("-c ") { ", or use `sysbeam trace -s --json`" } else { "" }
            ))),
            None => Ok(()),
        }
    }
}
