//! Holds the command and sets a source on it: BPF, or ptrace if that was chosen or BPF is refused.

use sysbeam_bpf::Extension;
use sysbeam_host::launch::Child;
use sysbeam_host::output_readers::readers_of;
use sysbeam_host::start::write_start;
use sysbeam_plan::Plan;
use sysbeam_text::Error;

use super::bpf_source::BpfSource;
use crate::LiveOptions;
use crate::feed::Feed;
use crate::ptrace::{PtraceFeed, filter};

/// A source that is ready, and the command that waits for it.
pub struct Opened {
    pub child: Option<Child>,
    /// None with ptrace.
    pub bpf: Option<BpfSource>,
    pub feed: Box<dyn Feed>,
}

/// Leaves out sysbeam and the readers of its output.
fn exclude_ourselves(options: &mut LiveOptions, child: Option<&Child>) -> Result<(), Error> {
    let target = &mut options.target;
    let ours: Vec<u32> =
        [std::process::id()].into_iter().chain(child.map(|child| child.pid)).collect();
    target.excluded.push(ours[0]);
    let Some(output) = options.output.filter(|_| target.is_open_ended() || target.attaches())
    else {
        return Ok(());
    };
    let readers = readers_of(output, &ours);
    let is_listed = |pid: &&u32| target.processes.contains(pid) || target.threads.contains(pid);
    if let Some(pid) = readers.iter().find(is_listed) {
        return Err(Error::usage(format!(
            "process {pid} reads this trace's output, so tracing it would never end; write the trace to a file with -o FILE"
        )));
    }
    target.excluded.extend(&readers);
    let pids: Vec<String> = readers.iter().map(u32::to_string).collect();
    let is_whole_machine =
        target.tests_every_task() && target.user.is_none() && target.services.is_empty();
    if is_whole_machine && !pids.is_empty() {
        options.notices.push(format!(
            "not tracing what reads this output (pid {}); -o FILE avoids that",
            pids.join(", ")
        ));
    }
    Ok(())
}

/// Whether the command takes over sysbeam's own process, and so can be held only once.
fn is_daemon(options: &LiveOptions) -> bool {
    options.target.command.as_ref().is_some_and(|command| command.daemon.is_some())
}

/// Forks the command, which waits to be released.
fn hold_command(
    options: &mut LiveOptions,
    filter: Option<&[libc::sock_filter]>,
) -> Result<Option<Child>, Error> {
    let is_ptraced =
        options.uses_ptrace() || options.lossless || options.may_fall_back() && is_daemon(options);
    let child = options
        .target
        .command
        .as_ref()
        .map(|command| Child::hold_for_ptrace(command, is_ptraced, filter))
        .transpose()?;
    exclude_ourselves(options, child.as_ref())?;
    Ok(child)
}

pub fn traced_command(options: &LiveOptions, child: Option<&Child>) -> Option<u32> {
    child.filter(|_| !options.target.command_is_timer).map(|child| child.pid)
}

/// `held` is the command, if it is held already.
fn open_ptrace(
    options: &mut LiveOptions,
    plan: Plan,
    held: Option<Child>,
    first: &mut Vec<u8>,
) -> Result<Opened, Error> {
    let filter = filter::for_plan(&plan, options, held.is_some());
    let child = if held.is_some() { held } else { hold_command(options, filter.as_deref())? };
    let command = traced_command(options, child.as_ref());
    // Attached threads are recorded from the moment at which they are seized.
    write_start(first, command, options.string_limit, options.is_narrowed);
    let feed = PtraceFeed::start(options, plan, command, filter.is_some());
    let feed = feed.map_err(|error| match &options.obstacle {
        Some(obstacle) => {
            Error::unsupported(format!("{error}\nBPF cannot be used either: {obstacle}"))
        }
        None => error,
    })?;
    options.notices.extend(options.obstacle.iter().map(|obstacle| {
        format!("this trace is made with ptrace, which is many times slower: {obstacle}")
    }));
    Ok(Opened { child, bpf: None, feed: Box::new(feed) })
}

/// With ptrace, `first` gets the stream's first record.
pub fn open(
    options: &mut LiveOptions,
    plan: impl Fn() -> Plan + Sync,
    extension: Option<Box<dyn Extension>>,
    first: &mut Vec<u8>,
) -> Result<Opened, Error> {
    if options.uses_ptrace() {
        return open_ptrace(options, plan(), None, first);
    }
    let notices = options.notices.len();
    let child = hold_command(options, None)?;
    match BpfSource::attach(options, child.as_ref(), &plan, extension) {
        Ok((bpf, feed)) => Ok(Opened { child, bpf: Some(bpf), feed: Box::new(feed) }),
        Err(error) => {
            options.fall_back(error)?;
            options.notices.truncate(notices);
            // A command is held in another way for ptrace. This one ends without having run.
            let held = child.filter(|_| is_daemon(options));
            open_ptrace(options, plan(), held, first)
        }
    }
}
