//! `sysbeam script` and `sysbeam report`: what a recording holds, whoever wrote it.

mod deferred;
mod groups;
mod input;
mod kernel;
mod machine;
mod report;
mod script;
mod selection;
mod text;
mod write_behind;

use std::io;

pub use input::InputOptions;
pub use report::ReportOptions;
pub use report::flames::{CallFlames, FlameStyle};
pub use report::profile::{CallGraph, Key, ProfileOptions};
pub use script::ScriptOptions;
pub use script::fields::Choice as FieldChoice;
pub use selection::Selection;
use sysbeam_text::{ErrorKind, Result};

/// Runs `sysbeam script`.
pub fn script(options: &ScriptOptions) -> Result<()> {
    allow_closed_pipe(script::run(options, &mut write_behind::WriteBehind::stdout()))
}

/// Runs `sysbeam report`.
pub fn report(options: &ReportOptions) -> Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    let result = report::run(options, &mut out);
    allow_closed_pipe(io::Write::flush(&mut out).map_err(Into::into).and(result))
}

/// `| head` is no failure.
fn allow_closed_pipe(result: Result<()>) -> Result<()> {
    result.or_else(|error| match error.kind() {
        ErrorKind::ClosedPipe => Ok(()),
        ErrorKind::System | ErrorKind::Denied => Err(error.context("cannot write the output")),
        _ => Err(error),
    })
}
