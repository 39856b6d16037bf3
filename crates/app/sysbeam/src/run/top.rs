//! Runs the kernel's counts into the tables of `top`.

use std::io::Write;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use sysbeam_live::Live;
use sysbeam_output::top::{Terminal, Top};
use sysbeam_stream::{Completion, Source};
use sysbeam_text::Error;

use super::live::Setup;
use crate::config::Config;
use crate::pipeline::Finished;

fn terminal_failure(cause: std::io::Error) -> Error {
    Error::other(format!("cannot use the terminal: {cause}"))
}

/// Shows the view until the source ends. Returns whether the user ended it.
fn show(source: &mut Live, top: &mut Top, mut terminal: Terminal) -> Result<bool, Error> {
    let mut has_quit = false;
    while let Some(batch) = source.next_batch()? {
        top.feed(batch).map_err(Error::other)?;
        if !has_quit && !top.interact(&mut terminal).map_err(terminal_failure)? {
            has_quit = true;
            source.stop();
        }
        source.send_calls(top.wants_calls());
    }
    Ok(has_quit)
}

/// Asks the command to end, and reaps it unless it takes its time.
fn end_command(pid: u32) {
    let (pid, deadline) = (Pid::from_raw(pid as i32), Instant::now() + Duration::from_secs(1));
    let runs = || waitpid(pid, Some(WaitPidFlag::WNOHANG)) == Ok(WaitStatus::StillAlive);
    // Once it has been reaped, its id may be another's.
    if runs() && kill(pid, Signal::SIGTERM).is_ok() {
        while runs() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

pub fn live(setup: Setup, config: &Config) -> Result<Finished, Error> {
    let terminal = Terminal::take().map_err(terminal_failure)?;
    let start = || setup.source.start(config, None, |_, command| Ok(command));
    let (mut source, command) = terminal.hidden_from(start).map_err(terminal_failure)??;
    let mut top = Top::new(config.capture.limit);
    let has_quit = show(&mut source, &mut top, terminal)?;
    let _ = std::io::stdout().write_all(top.into_totals().as_bytes());
    if has_quit {
        // Its output goes nowhere, so it would run on unnoticed.
        command.into_iter().for_each(end_command);
        return Ok(Finished { completion: Completion::default(), has_lost_events: false });
    }
    let completion = Box::new(source).finish()?;
    Ok(Finished { completion, has_lost_events: false })
}
