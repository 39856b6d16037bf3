//! Refuses to look for causes where there can be none.

use sysbeam_text::Error;

use crate::config::Config;

pub fn check(config: &Config) -> Result<(), Error> {
    let filters = &config.criteria.expressions;
    let is_tested = filters.iter().any(|it| it.1.tests_causes()) || config.flight.tests_causes();
    let problem = match &config.input {
        Some(input) if (config.finds_causes || is_tested) && !input.source.has_causes() => {
            "this recording has no causes; `sysbeam trace record --why` keeps them"
        }
        None if is_tested && !config.finds_causes => {
            "the fields that begin with `why.` test the calls' causes; add --why"
        }
        _ if config.finds_causes && config.events.without_calls => {
            "--why explains system calls, and none are traced; add --syscalls, or leave it out"
        }
        _ => return Ok(()),
    };
    Err(Error::usage(problem))
}
