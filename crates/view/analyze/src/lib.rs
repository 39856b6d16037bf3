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

pub use report::ReportOptions;
pub use script::ScriptOptions;

/// Runs `sysbeam script`.
pub fn script(options: &ScriptOptions) -> anyhow::Result<()> {
    allow_closed_pipe(script::run(options, &mut write_behind::WriteBehind::stdout()))
}

/// Runs `sysbeam report`.
pub fn report(options: &ReportOptions) -> anyhow::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    let result = report::run(options, &mut out);
    allow_closed_pipe(io::Write::flush(&mut out).map_err(Into::into).and(result))
}

/// `| head` is no failure.
fn allow_closed_pipe(result: anyhow::Result<()>) -> anyhow::Result<()> {
    result.or_else(|error| match error.downcast_ref::<io::Error>() {
        Some(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        Some(_) => Err(error.context("cannot write the output")),
        None => Err(error),
    })
}
