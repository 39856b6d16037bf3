//! What a section's name says about where its program runs.

use std::path::PathBuf;

use sysbeam_text::{Context, Result, bail, ensure, error};

use crate::scripts::probe::Argument;
use crate::scripts::sys;
use crate::scripts::text::is_identifier;

/// Arguments travel in registers, after the context and the error code.
const MAX_ARGUMENTS: usize = 3;

const VALID_FORMS: &str = "the valid forms are
  system:event                    a tracepoint, such as sched:sched_switch
  name=function [ARGUMENT...]     a kprobe; also function%return, function+offset and globs
  exec=PATH;name=function         a uprobe
  libbpf's names                  such as tp_btf/sched_switch or kprobe/vfs_read";

/// Where a program runs.
#[derive(Debug, PartialEq)]
pub enum Section {
    /// At the tracepoints that match. A `global` program runs for every task, as under libbpf.
    Tracepoint {
        system: String,
        event: String,
        global: bool,
    },
    Probe(Probe),
    /// Only where another program jumps to it: `!system:event`.
    TailCalled,
    /// Wherever libbpf attaches it.
    Libbpf,
}

/// A kprobe or uprobe.
#[derive(Debug, Default, PartialEq)]
pub struct Probe {
    /// The event is called `perf_bpf_probe:NAME`.
    pub name: String,
    /// A function's name, or a glob.
    pub function: String,
    pub offset: u64,
    pub on_return: bool,
    pub arguments: Vec<Argument>,
    /// The file of a uprobe.
    pub executable: Option<PathBuf>,
    pub module: Option<String>,
}

impl Section {
    pub fn parse(name: &str) -> Result<Self> {
        let tracepoint = |(system, event): (&str, &str), global| {
            let is_name = |name: &str| !name.is_empty() && name.chars().all(is_name_or_glob);
            (is_name(system) && is_name(event)).then(|| Self::Tracepoint {
                system: system.into(),
                event: event.into(),
                global,
            })
        };
        let section = if let Some(("tracepoint" | "tp", rest)) = name.split_once('/') {
            rest.split_once('/').and_then(|names| tracepoint(names, true))
        } else if sys::object::is_libbpf_section(name) {
            Some(Self::Libbpf)
        } else if name.contains('=') {
            Some(Self::Probe(Probe::parse(name).map_err(|e| error!("{e}; {VALID_FORMS}"))?))
        } else if name.starts_with('!') && name.contains(':') {
            Some(Self::TailCalled)
        } else {
            name.trim().split_once(':').and_then(|names| tracepoint(names, false))
        };
        section.with_context(|| format!("this is no place to attach to; {VALID_FORMS}"))
    }
}

fn is_name_or_glob(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-.*?[]!".contains(character)
}

impl Probe {
    fn parse(text: &str) -> Result<Self> {
        let mut probe = Self::default();
        let (settings, definition) = text.rsplit_once(';').unwrap_or(("", text));
        for setting in settings.split(';').filter(|setting| !setting.trim().is_empty()) {
            probe.set(setting)?;
        }
        let (name, rest) = definition.split_once('=').context("the probe has no `name=`")?;
        probe.name = name.trim().into();
        ensure!(is_identifier(&probe.name), "`{name}` cannot be an event's name");
        let mut words = rest.split_whitespace();
        probe.set_place(words.next().context("no function follows the `=`")?)?;
        probe.arguments = words.map(Argument::parse).collect::<Result<_>>()?;
        ensure!(
            probe.arguments.len() <= MAX_ARGUMENTS,
            "a program can take at most {MAX_ARGUMENTS} arguments"
        );
        Ok(probe)
    }

    fn set(&mut self, setting: &str) -> Result<()> {
        let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
        let switch = || match value.trim().to_ascii_lowercase().as_str() {
            "y" | "yes" | "1" | "true" | "on" => Ok(true),
            "n" | "no" | "0" | "false" | "off" => Ok(false),
            _ => bail!("`{setting}` needs yes or no"),
        };
        match key.trim() {
            "exec" => self.executable = Some(value.trim().into()),
            "module" => self.module = Some(value.trim().into()),
            "inlines" => ensure!(!switch()?, "inlined copies of a function cannot be probed"),
            // Probes here have no name in the kernel, so one never stands in another's way.
            "force" => drop(switch()?),
            key => bail!("`{key}` is not a setting (exec, module, inlines and force are)"),
        }
        ensure!(
            self.executable.is_none() || self.module.is_none(),
            "exec= and module= exclude each other"
        );
        Ok(())
    }

    fn set_place(&mut self, place: &str) -> Result<()> {
        let entry = place.strip_suffix("%return");
        self.on_return = entry.is_some();
        let place = entry.unwrap_or(place);
        let (function, offset) = place.split_once('+').unwrap_or((place, "0"));
        ensure!(!function.contains([':', '@']), "source lines cannot be probed, only functions");
        ensure!(
            !function.is_empty() && function.chars().all(is_name_or_glob),
            "`{function}` is not a function's name"
        );
        self.function = function.into();
        self.offset = (offset.strip_prefix("0x"))
            .map_or_else(|| offset.parse(), |hex| u64::from_str_radix(hex, 16))
            .map_err(|_| error!("`{offset}` is not an offset"))?;
        ensure!(self.offset == 0 || !self.on_return, "%return takes no offset");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn probe(name: &str) -> Probe {
        match Section::parse(name).unwrap() {
            Section::Probe(probe) => probe,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn both_dialects_name_tracepoints() {
        for (name, global) in [("sched:sched_switch", false), ("tp/sched/sched_switch", true)] {
            let (system, event) = ("sched".into(), "sched_switch".into());
            assert_eq!(
                Section::parse(name).unwrap(),
                Section::Tracepoint { system, event, global }
            );
        }
        for name in ["tp_btf/sched_switch", "uprobe//bin/a=b:main", "kprobe/vfs_read"] {
            assert_eq!(Section::parse(name).unwrap(), Section::Libbpf);
        }
    }

    #[test]
    fn probes_have_settings_a_place_and_arguments() {
        let parsed = probe("exec=/my dir/a.out;force=yes; done=work*%return $retval");
        assert_eq!(parsed.executable, Some("/my dir/a.out".into()));
        assert_eq!((&*parsed.name, &*parsed.function, parsed.on_return), ("done", "work*", true));
        assert_eq!(probe("a=f+0x10").offset, 16);
        assert_eq!(probe("a=do_sys_openat2 dfd how->flags ").arguments.len(), 2);
    }

    #[test]
    fn a_bad_name_gets_its_cause_and_the_valid_forms() {
        for (name, cause) in [
            ("nonsense", "no place to attach"),
            ("sched:", "no place to attach"),
            ("tracepoint/sched", "no place to attach"),
            ("a=", "no function"),
            ("=f", "event's name"),
            ("a=f:12", "source lines"),
            ("colour=red;a=f", "`colour` is not a setting"),
            ("inlines=yes;a=f", "inlined"),
            ("a=f b c d e", "at most 3"),
            ("a=f b->", "`b->`"),
        ] {
            let error = Section::parse(name).unwrap_err().to_string();
            assert!(error.contains(cause) && error.contains("system:event"), "{name}: {error}");
        }
    }
}
