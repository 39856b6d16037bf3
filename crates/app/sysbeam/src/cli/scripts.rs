//! The options for users' own BPF scripts.

use std::path::{Path, PathBuf};

use sysbeam_bpf::events::Stacks;
use sysbeam_bpf::scripts::{Compiler, ScriptOptions};
use sysbeam_text::Error;

use super::events::EventArgs;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Scripts (-e FILE.c or -e FILE.o)")]
pub struct ScriptArgs {
    /// The clang that compiles scripts [default: the one on PATH]
    #[arg(long, value_name = "PATH")]
    clang_path: Option<PathBuf>,

    /// More options for clang, split at spaces as a shell would
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    clang_opt: Vec<String>,

    /// End the trace with the entries of this map of a script
    #[arg(long, value_name = "NAME")]
    map_dump: Vec<String>,

    #[arg(skip)]
    files: Vec<PathBuf>,
}

fn is_script(name: &str) -> bool {
    name.ends_with(".c") || name.ends_with(".o")
}

impl ScriptArgs {
    /// Takes the scripts out of the lists of `-e`.
    pub fn take_from(&mut self, events: &mut EventArgs) -> Result<(), Error> {
        let mut number = 0;
        while number < events.lists.len() {
            if self.take_from_list(&mut events.lists[number]) {
                number += 1;
                continue;
            }
            events.lists.remove(number);
            if !events.filters.remove_list(number) {
                return Err(Error::usage(
                    "--filter follows a script, which filters by its return value; put it after \
                     an -e of calls or tracepoints, or before the first -e",
                ));
            }
        }
        events.has_scripts = self.has_scripts();
        self.check()
    }

    /// The same, for `record`, whose `--filter` belongs to no list.
    pub fn take_from_plain(&mut self, lists: &mut Vec<String>) -> Result<(), Error> {
        lists.retain_mut(|list| self.take_from_list(list));
        self.check()
    }

    /// False if the list named nothing but scripts.
    fn take_from_list(&mut self, list: &mut String) -> bool {
        let words: Vec<&str> = list.split(',').collect();
        if !words.iter().any(|word| is_script(word.trim_end())) {
            return true;
        }
        let (mut rest, mut start) = (Vec::new(), 0);
        while start < words.len() {
            // A comma may be part of a file's name.
            let mut names =
                (start..words.len()).rev().map(|end| (end, words[start..=end].join(",")));
            let file = names.find(|(_, name)| is_script(name) && Path::new(name).exists());
            let (end, name) = file.unwrap_or((start, words[start].trim().into()));
            if !is_script(&name) {
                rest.push(name);
            } else if !self.files.iter().any(|known| known == Path::new(&name)) {
                self.files.push(name.into());
            }
            start = end + 1;
        }
        *list = rest.join(",");
        !list.is_empty()
    }

    /// Whether `-e` has named a script.
    pub fn has_scripts(&self) -> bool {
        !self.files.is_empty()
    }

    /// Whether `--map-dump` is given.
    pub fn dumps_maps(&self) -> bool {
        !self.map_dump.is_empty()
    }

    /// Refuses the options that need a script, if there is none.
    fn check(&self) -> Result<(), Error> {
        let given = [
            ("--clang-path", self.clang_path.is_some()),
            ("--clang-opt", !self.clang_opt.is_empty()),
            ("--map-dump", !self.map_dump.is_empty()),
        ];
        match given.iter().find(|(_, is_given)| *is_given && !self.has_scripts()) {
            Some((name, _)) => {
                Err(Error::usage(format!("{name} is for scripts; name one with -e FILE.c")))
            }
            None => Ok(()),
        }
    }

    /// `stacks` come with each of their events.
    pub fn resolve(&self, stacks: Option<Stacks>) -> Result<Option<ScriptOptions>, Error> {
        if !self.has_scripts() {
            return Ok(None);
        }
        let mut compiler = Compiler { clang: self.clang_path.clone(), options: Vec::new() };
        for options in &self.clang_opt {
            let words = shlex::split(options).ok_or_else(|| {
                Error::usage(format!("--clang-opt: a quote in `{options}` is not closed"))
            })?;
            compiler.options.extend(words.into_iter().map(Into::into));
        }
        let (files, dumps) = (self.files.clone(), self.map_dump.clone());
        Ok(Some(ScriptOptions { files, compiler, dumps, stacks }))
    }
}
