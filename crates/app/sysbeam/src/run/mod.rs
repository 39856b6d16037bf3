//! The wiring: from a [`Config`] to a source, and from there to an [`Outlet`].

mod hints;
mod live;
mod recording;
mod top;
mod view;
mod why;

use sysbeam_text::Error;

use self::live::Setup;
use crate::config::{Config, Outlet};
use crate::pipeline::Finished;

/// Checks all that can be checked, and only then opens the output and starts the trace.
pub fn run(mut config: Config, outlet: &Outlet) -> Result<Finished, Error> {
    let live_only = config.common.own_target();
    match live_only.or(config.common.has_children().then_some("running children")) {
        Some(what) if config.input.is_some() => return Err(crate::replay::refusal_of_target(what)),
        _ => config.notices = config.common.follow(&mut config.target)?,
    }
    config.common.narrow(&mut config.target, &mut config.criteria);
    why::check(&config)?;
    let has_only_samples = config.samples.is_some() && config.scripts.is_none();
    match (outlet, config.input.take()) {
        (Outlet::View(view), Some(input)) => view::replay(input, config, view),
        (Outlet::Recording { options, .. }, Some(input)) => {
            recording::copy(input, &config, options)
        }
        (Outlet::Top(_), Some(_)) => {
            Err(Error::usage("this command needs a live trace, not a recording"))
        }
        (Outlet::View(view), None) => view::live(Setup::new(&config, outlet)?, &config, view),
        (Outlet::Recording { options, .. }, None) if has_only_samples => {
            recording::samples(config, options)
        }
        (Outlet::Recording { options, is_shown }, None) => {
            recording::live(Setup::new(&config, outlet)?, config, options, *is_shown)
        }
        (Outlet::Top(_), None) => top::live(Setup::new(&config, outlet)?, &config),
    }
}
