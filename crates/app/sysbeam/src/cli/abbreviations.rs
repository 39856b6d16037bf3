//! Keeps perf's abbreviations working, although sysbeam has more options that begin alike.

use std::ffi::OsString;

use clap::error::{ContextKind, ErrorKind};

/// The long options of perf trace in Linux 6.1.
const OLDER: &str = "all-cpus call-graph cgroup comm cpu delay duration errno-summary event expr \
    failure filter filter-pids force inherit input kernel-syscall-graph libtraceevent_print map-dump \
    max-events max-stack min-stack mmap-pages no-comm no-inherit no-syscalls output pf pid \
    print-sample proc-map-timeout sched show-on-off-events sort-events summary switch-off switch-on \
    syscalls tid time tool_stats uid verbose with-summary";
/// Those that Linux 6.18 has besides.
const NEWER: &str = "bpf-summary force-btf max-summary summary-mode";

/// The only option of perf's that `word` can be short for.
fn expansion(word: &str) -> Option<&'static str> {
    let start = word.strip_prefix("--")?;
    let among = |list: &'static str| list.split(' ').filter(move |name| name.starts_with(start));
    let mut found: Vec<&str> = among(OLDER).collect();
    if found.is_empty() {
        found.extend(among(NEWER));
    }
    found.pop().filter(|name| found.is_empty() && *name != start)
}

/// Parses `arguments`, and spells out in them what only perf's options make unambiguous.
pub fn parse<T: clap::Parser>(arguments: &mut [OsString]) -> Result<T, clap::Error> {
    loop {
        let error = match T::try_parse_from([OsString::from("sysbeam")].iter().chain(&*arguments)) {
            Err(error) if error.kind() == ErrorKind::UnknownArgument => error,
            parsed => return parsed,
        };
        let typed = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
        let found = arguments.iter_mut().find_map(|word| {
            let value = word.to_str()?.strip_prefix(&typed)?.to_owned();
            (value.is_empty() || value.starts_with('=')).then_some((word, value))
        });
        let (Some((word, value)), Some(name)) = (found, expansion(&typed)) else {
            return Err(error);
        };
        *word = format!("--{name}{value}").into();
    }
}
