//! The `trace.*` keys of perf's configuration.

mod syntax;

use std::io::{ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use sysbeam_output::Layout;
use sysbeam_plan::nearest_name;
use sysbeam_text::Error;

use crate::messages::tell;

#[rustfmt::skip]
const KEYS: [&str; 9] = [
    "add_events", "args_alignment", "no_inherit", "show_arg_names", "show_duration", "show_prefix",
    "show_timestamp", "show_zeros", "tracepoint_beautifiers",
];
const LARGEST_FILE: u64 = 1 << 20;
const WIDEST_ALIGNMENT: usize = 1000;

/// What the files say.
#[derive(Debug, Default)]
pub struct PerfConfig {
    pub layout: Layout,
    pub no_inherit: bool,
    pub uses_print_format: bool,
    /// A list as `-e` takes it.
    pub added_events: Option<String>,
    /// The files that were read.
    pub files: Vec<PathBuf>,
}

fn switch(value: &str) -> Result<bool, &'static str> {
    match value.to_lowercase().as_str() {
        "yes" | "true" | "on" => Ok(true),
        "no" | "false" | "off" | "" => Ok(false),
        other => other.parse::<i64>().map(|number| number != 0).map_err(|_| "give yes or no"),
    }
}

fn is_set(variable: &str) -> bool {
    env::var(variable).is_ok_and(|value| switch(&value) != Ok(false))
}

impl PerfConfig {
    /// Reads the file in `PERF_CONFIG`, or else the system's and then the user's.
    pub fn read() -> Result<PerfConfig, Error> {
        let mut config = PerfConfig::default();
        if let Some(path) = env::var_os("PERF_CONFIG").filter(|path| !path.is_empty()) {
            return config.add_file(path.as_ref(), true).map(|()| config);
        }
        if !is_set("PERF_CONFIG_NOSYSTEM") {
            config.add_file("/etc/perfconfig".as_ref(), false)?;
        }
        let home =
            env::var_os("HOME").filter(|home| !home.is_empty() && !is_set("PERF_CONFIG_NOGLOBAL"));
        let Some(path) = home.map(|home| Path::new(&home).join(".perfconfig")) else {
            return Ok(config);
        };
        match fs::metadata(&path).map(|file| file.uid()) {
            Ok(owner) if owner == 0 || owner == nix::unistd::geteuid().as_raw() => {
                config.add_file(&path, false)?
            }
            Ok(_) => tell(format!(
                "{} is another user's, and is not read; PERF_CONFIG can name it",
                path.display()
            )),
            Err(_) => {}
        }
        Ok(config)
    }

    fn add_file(&mut self, path: &Path, is_named: bool) -> Result<(), Error> {
        let mut bytes = Vec::new();
        let read = |file: fs::File| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes);
        match fs::File::open(path).and_then(read) {
            Ok(size) if size as u64 > LARGEST_FILE => {
                return Err(Error::usage(format!(
                    "{} has more than the 1 MiB that settings can have; shorten it, or set PERF_CONFIG to another file",
                    path.display()
                )));
            }
            Ok(_) => self.files.push(path.into()),
            Err(cause) if cause.kind() == ErrorKind::NotFound && !is_named => {}
            Err(cause) => tell(format!(
                "cannot read the settings in {}: {cause}; going on without them",
                path.display()
            )),
        }
        for syntax::Entry { line, key, value } in syntax::entries(&bytes) {
            let place = format!("{}:{line}", path.display());
            let Some(name) = key.strip_prefix("trace.").map(|name| name.replace('-', "_")) else {
                if KEYS.contains(&&*key) {
                    tell(format!(
                        "{place}: {key} is in no section, and has no effect; put [trace] above it"
                    ));
                }
                continue;
            };
            if !KEYS.contains(&&*name) {
                let nearest =
                    nearest_name(&name, KEYS).map(|it| format!("; did you mean `{it} = ...`?"));
                tell(format!(
                    "{place}: there is no setting `{key}`{}",
                    nearest.unwrap_or_default()
                ));
            } else if let Err(problem) =
                value.as_deref().map_err(|it| *it).and_then(|value| self.set(&name, value))
            {
                let value = value.map_or(String::new(), |value| format!(" '{value}'"));
                return Err(Error::usage(format!(
                    "{place}: {key} has a wrong value{value}; {problem}"
                )));
            }
        }
        Ok(())
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), &'static str> {
        let layout = &mut self.layout;
        match name {
            "add_events" => {
                // perf needs this program to read arguments from memory, which sysbeam always does.
                let events: Vec<&str> =
                    value.split(',').filter(|it| !it.contains("augmented_raw_syscalls")).collect();
                self.added_events = Some(events.join(",")).filter(|list| !list.trim().is_empty());
            }
            "args_alignment" => {
                let columns = value.parse().ok().filter(|&columns| columns <= WIDEST_ALIGNMENT);
                layout.alignment = columns.ok_or("give a number of columns from 0 to 1000")?;
            }
            "tracepoint_beautifiers" => {
                self.uses_print_format = match value.to_lowercase().as_str() {
                    "libtraceevent" => true,
                    "libbeauty" => false,
                    _ => return Err("give libtraceevent or libbeauty"),
                }
            }
            "no_inherit" => self.no_inherit = switch(value)?,
            "show_arg_names" => layout.shows_argument_names = switch(value)?,
            "show_duration" => layout.shows_duration = switch(value)?,
            "show_prefix" => layout.shows_prefixes = switch(value)?,
            "show_timestamp" => layout.shows_timestamp = switch(value)?,
            _ => layout.shows_zeros = switch(value)?,
        }
        Ok(())
    }
}
