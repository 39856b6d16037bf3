//! Runs a source's records through the decoder, and works out the exit status.

use std::process::ExitCode;

use sysbeam_decode::{Ending, Pairer};
use sysbeam_stream::{Completion, Source};
use sysbeam_text::Error;

use crate::messages::tell;

const EVENTS_LOST: u8 = 3;
const KILLED_BY_SIGNAL: u8 = 128;

/// How a trace went.
pub struct Finished {
    pub completion: Completion,
    pub has_lost_events: bool,
}

fn pump(source: &mut dyn Source, pairer: &mut Pairer, destination: &str) -> Result<(), Error> {
    loop {
        // What came before a cut, or before damage, is still ended properly.
        let batch = source.next_batch();
        match batch {
            Ok(Some(batch)) => pairer.feed(batch).map_err(Error::other)?,
            Ok(None) | Err(_) => pairer.finish(),
        }
        pairer.flush().map_err(|cause| {
            Error::other(format!(
                "cannot write the trace to {destination}: {cause}; the trace has stopped there"
            ))
        })?;
        if batch?.is_none() {
            return Ok(());
        }
        if pairer.is_at_limit() {
            source.stop();
        }
    }
}

/// Decodes until the source ends. If the output fails, the command runs on untraced.
pub fn run(
    mut source: Box<dyn Source>,
    mut pairer: Pairer,
    destination: &str,
) -> Result<Finished, Error> {
    if let Err(failure) = pump(&mut *source, &mut pairer, destination) {
        // The user should hear of it now, not when the command has ended.
        tell(&failure);
        source.finish()?;
        return Err(Error::new(failure.kind(), ""));
    }
    // At the limit the command is left to run on, and is not waited for.
    let completion = if pairer.is_at_limit() { Completion::default() } else { source.finish()? };
    Ok(Finished { completion, has_lost_events: pairer.has_lost_events() })
}

impl Finished {
    /// The command's status, as a shell gives it.
    pub fn exit_code(&self, fail_on_loss: bool) -> ExitCode {
        let ending =
            self.completion.command_status.map(|status| Ending::from_status(status as u32));
        ExitCode::from(match (ending, self.completion.left_command_for) {
            _ if fail_on_loss && self.has_lost_events => EVENTS_LOST,
            (Some(Ending::Exited(code)), _) => code,
            (Some(Ending::Killed { signal, .. }), _) => KILLED_BY_SIGNAL + signal as u8,
            (None, Some(signal)) => KILLED_BY_SIGNAL + signal as u8,
            (None, None) => 0,
        })
    }
}
