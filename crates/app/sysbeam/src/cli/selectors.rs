//! Ties each `--filter` to the `-e` before it, as perf does.

use clap::{Arg, ArgAction, ArgMatches, Command};
use sysbeam_filter::Expression;
use sysbeam_text::Error;

const FILTER: &str = "filter";
/// The id of `-e`.
pub const EVENT: &str = "event";

/// The expressions of `--filter`.
#[derive(Debug)]
pub struct FilterArgs {
    /// Each with the number of the `-e` that it follows, if it follows one.
    given: Vec<(Option<usize>, String)>,
}

impl FilterArgs {
    /// Renumbers after the `-e` with this number has been taken out. False if it had a filter.
    pub fn remove_list(&mut self, list: usize) -> bool {
        let had_filter = self.given.iter().any(|(after, _)| *after == Some(list));
        let later = self.given.iter_mut().flat_map(|(after, _)| after).filter(|it| **it > list);
        later.for_each(|number| *number -= 1);
        !had_filter
    }

    /// The filter of the `-e` with this number, or with None the one that comes before any `-e`.
    /// Several must all hold.
    pub fn after(&self, list: Option<usize>) -> Result<Option<Expression>, Error> {
        let texts = self.given.iter().filter(|(after, _)| *after == list).map(|(_, text)| text);
        let parse = |text: &String| Expression::parse(text).map_err(Error::usage);
        let mut all: Vec<Expression> = texts.map(parse).collect::<Result<_, _>>()?;
        if all.len() <= 1 {
            return Ok(all.pop());
        }
        let bracketed: Vec<String> = all.iter().map(|one| format!("({})", one.text)).collect();
        parse(&bracketed.join(" && ")).map(Some)
    }
}

impl clap::FromArgMatches for FilterArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let places = |id| matches.indices_of(id).into_iter().flatten();
        let follows = |place| places(EVENT).filter(|&list| list < place).count().checked_sub(1);
        let texts = matches.get_many::<String>(FILTER).into_iter().flatten().cloned();
        Ok(FilterArgs { given: places(FILTER).map(follows).zip(texts).collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

impl clap::Args for FilterArgs {
    fn augment_args(command: Command) -> Command {
        let help = "Only the calls or events of the -e before it for which this holds, such as 'fd == 2 && count > 100'";
        let filter =
            Arg::new(FILTER).long(FILTER).value_name("EXPRESSION").action(ArgAction::Append);
        command.arg(filter.help(help).help_heading("Events"))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
