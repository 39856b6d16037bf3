//! The options that choose among calls.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use sysbeam_abi::Abi;
use sysbeam_filter::{Criteria, absolute, comm_glob};
use sysbeam_plan::Selection;
use sysbeam_text::{Error, Glob};

use super::events::{EventArgs, calls_among};
use super::values::milliseconds;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct CriteriaArgs {
    /// Only calls that fail, and getsockopt where SO_ERROR reports a failed connection
    #[arg(long)]
    failure: bool,

    /// Only calls on these files, by path or by descriptor; * also matches /
    #[arg(long, value_name = "GLOB")]
    path: Vec<OsString>,

    /// Only threads with one of these names or globs, separated by commas
    #[arg(long, value_name = "NAMES")]
    comm_filter: Vec<OsString>,

    /// Stop after so many events; a command runs on
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub max_events: Option<u64>,

    /// Show nothing of the first so many milliseconds
    #[arg(short = 'D', long, value_name = "TIME", value_parser = milliseconds)]
    delay: Option<Duration>,
}

fn glob(option: &str, text: &[u8]) -> Result<Glob, Error> {
    let problem = if text.is_empty() {
        Err("it is empty".into())
    } else {
        Glob::new(text).map_err(|it| it.message().to_owned())
    };
    problem
        .map_err(|why| Error::usage(format!("{option} '{}': {why}", String::from_utf8_lossy(text))))
}

/// `pattern` with the symbolic links before its first wildcard resolved, as descriptors' names are.
fn resolved(pattern: &[u8]) -> Option<Vec<u8>> {
    let is_literal =
        |path: &&Path| !path.as_os_str().as_bytes().iter().any(|it| b"*?[".contains(it));
    let mut parents = Path::new(OsStr::from_bytes(pattern)).ancestors().filter(is_literal);
    // These lead somewhere else for sysbeam than for the traced program.
    let is_personal = |path: &Path| {
        ["/proc", "/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr"]
            .iter()
            .any(|it| path.starts_with(it))
    };
    let (parent, real) = parents.find_map(|parent| Some((parent, parent.canonicalize().ok()?)))?;
    let rest = &pattern[parent.as_os_str().len()..];
    (real != parent && !is_personal(parent))
        .then(|| absolute(b"", &[real.as_os_str().as_bytes(), rest].concat()))
}

impl CriteriaArgs {
    /// On a replay this machine's links mean nothing.
    fn paths(&self, is_live: bool) -> Result<Vec<Glob>, Error> {
        let mut patterns = Vec::new();
        for text in self.path.iter().map(|text| text.as_bytes()) {
            let whole = match text.first() {
                None | Some(b'*') => text.to_vec(),
                Some(b'/') => absolute(b"", text),
                Some(_) => {
                    let here = std::env::current_dir().map_err(|cause| {
                        Error::usage(format!("--path is relative, and the working directory is unknown: {cause}; give an absolute path"))
                    })?;
                    absolute(here.as_os_str().as_bytes(), text)
                }
            };
            patterns.push(glob("--path", &whole)?);
            let real = resolved(&whole).filter(|_| is_live);
            patterns.extend(real.and_then(|real| Glob::new(real).ok()));
        }
        Ok(patterns)
    }

    fn comms(&self) -> Result<Vec<Glob>, Error> {
        let mut patterns = Vec::new();
        for name in self.comm_filter.iter().flat_map(|list| list.as_bytes().split(|&it| it == b','))
        {
            // A space may separate names, or be part of one such as `Web Content`.
            let name = name.trim_ascii();
            let words =
                name.split(u8::is_ascii_whitespace).filter(|it| !it.is_empty() && *it != name);
            for text in [name].into_iter().chain(words) {
                patterns.push(comm_glob(glob("--comm-filter", text)?));
            }
        }
        Ok(patterns)
    }

    /// The criteria for the calls that the lists of `-e` select.
    pub fn resolve(
        &self,
        events: &EventArgs,
        abis: &[Abi],
        is_live: bool,
    ) -> Result<Criteria, Error> {
        let mut expressions =
            Vec::from_iter(events.filters.after(None)?.map(|it| (Selection::all(), it)));
        for number in 0..events.lists.len() {
            let calls = calls_among(&events.lists[number..=number]);
            if let Some(expression) =
                events.filters.after(Some(number))?.filter(|_| !calls.is_empty())
            {
                let scope = Selection::parse_for(&calls.join(","), abis).map_err(Error::usage)?;
                expressions.push((scope, expression));
            }
        }
        Ok(Criteria {
            expressions,
            only_failures: self.failure,
            paths: self.paths(is_live)?,
            comms: self.comms()?,
            delay: self.delay.unwrap_or_default(),
            ..Criteria::default()
        })
    }
}
