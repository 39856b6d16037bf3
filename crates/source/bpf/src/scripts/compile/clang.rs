//! Finds and runs clang.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use nix::sys::utsname::uname;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use sysbeam_text::{Context, Result, bail, ensure};

use super::cache::push_field;
use super::scratch::Scratch;
use super::{Compiled, Compiler, headers};
use crate::scripts::machine::MACHINE;

/// The variables that change what clang does.
const ENVIRONMENT: [&str; 3] = ["CPATH", "C_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS"];
/// A runaway macro or `#include` must not take the machine's memory. CPU time is in seconds.
const LIMITS: [(Resource, u64); 2] = [(Resource::Data, 1 << 30), (Resource::Cpu, 60)];

/// One script with all that decides how it compiles.
pub struct Invocation {
    clang: PathBuf,
    script: PathBuf,
    source: Vec<u8>,
    options: Vec<OsString>,
}

impl Invocation {
    pub fn new(compiler: &Compiler, script: &Path, source: Vec<u8>) -> Result<Self> {
        let kernel = uname()?;
        let mut options: Vec<OsString> = vec![
            format!("-D__NR_CPUS__={}", libbpf_rs::num_possible_cpus()?).into(),
            format!("-DLINUX_VERSION_CODE={}", version_code(kernel.release())).into(),
            format!("-D{}", MACHINE.target_macro).into(),
        ];
        let fixed = "-target bpf -O2 -g -std=gnu11 -fno-stack-protector -fno-color-diagnostics \
                     -Wno-unused-value -Wno-pointer-sign";
        options.extend(fixed.split_whitespace().map(OsString::from));
        options.extend(compiler.options.iter().cloned());
        // clang would take such a name for an option or a file of options.
        let script = match script.as_os_str().as_bytes().first() {
            Some(b'-' | b'@') => Path::new(".").join(script),
            _ => script.to_owned(),
        };
        Ok(Self { clang: find_clang(compiler.clang.as_deref())?, script, source, options })
    }

    /// Everything but the contents of the headers, which only a run reveals.
    pub fn cache_key(&self) -> Vec<u8> {
        let mut key = Vec::new();
        let mut add = |field: &[u8]| push_field(&mut key, field);
        add(&self.source);
        add(self.script.as_os_str().as_bytes());
        add(std::env::current_dir().unwrap_or_default().as_os_str().as_bytes());
        add(self.clang.as_os_str().as_bytes());
        let clang = fs::metadata(&self.clang).map(|file| (file.len(), file.modified().ok()));
        add(format!("{:?} {:?}", clang.ok(), self.options).as_bytes());
        add(format!("{:?}", ENVIRONMENT.map(std::env::var_os)).as_bytes());
        add(headers::identity().as_bytes());
        // A new header beside the script may take the place of one that was found elsewhere.
        let mut neighbours: Vec<_> = (fs::read_dir(self.folder()).into_iter().flatten().flatten())
            .map(|entry| entry.file_name())
            .filter(|name| name.as_bytes().ends_with(b".h"))
            .collect();
        neighbours.sort();
        add(format!("{neighbours:?}").as_bytes());
        key
    }

    /// Compiles. Also gives the user's and the system's files that were read, if clang listed them.
    pub fn run(&self) -> Result<(Compiled, Option<Vec<PathBuf>>)> {
        let scratch = Scratch::new()?;
        let scratch = scratch.path();
        headers::write_all(scratch)?;
        // vmlinux.h takes longer to make than most scripts take to compile.
        let mut kernel_types = contains(&self.source, b"vmlinux.h");
        let mut output = self.run_in(scratch, kernel_types)?;
        if !kernel_types && contains(&output.stderr, b"'vmlinux.h' file not found") {
            kernel_types = true;
            output = self.run_in(scratch, kernel_types)?;
        }
        let said = sysbeam_text::harmless_lines(&String::from_utf8_lossy(&output.stderr));
        let said = said.trim_end().replace(&format!("{}/", scratch.display()), "<built in>/");
        ensure!(
            output.status.signal().is_none() && !said.contains("out of memory"),
            "clang gave up ({}); it may use 1 GiB and a minute of CPU time, so look for a macro or \
             an #include without end, or compile it by hand:\n{said}",
            output.status
        );
        ensure!(output.status.success(), "clang cannot compile it ({}):\n{said}", output.status);
        let object = fs::read(scratch.join("script.o"))
            .with_context(|| format!("{} wrote no object file", self.clang.display()))?;
        let inputs = fs::read(scratch.join("script.d")).ok().map(|rule| {
            prerequisites(&rule).into_iter().filter(|path| !path.starts_with(scratch)).collect()
        });
        Ok((Compiled { object, warnings: said }, inputs))
    }

    fn run_in(&self, scratch: &Path, kernel_types: bool) -> Result<Output> {
        let mut command = Command::new(&self.clang);
        if kernel_types {
            headers::write_vmlinux(scratch)?;
            // Linux 7 embeds tagged structures without a name; plain C would drop those members.
            command.args(["-fms-extensions", "-Wno-microsoft-anon-tag"]);
        }
        // After a crash it would run again, to leave a copy of the script in TMPDIR.
        command.arg("-fno-crash-diagnostics").args(&self.options);
        command.arg("-I").arg(scratch.join(headers::FIRST));
        command.args(["-idirafter", MACHINE.headers]);
        command.arg("-idirafter").arg(scratch.join(headers::LAST));
        command.args(["-MD", "-MT", "script", "-MF"]).arg(scratch.join("script.d"));
        command.arg("-o").arg(scratch.join("script.o")).arg("-c");
        if let Some(text) = from_utf16(&self.source) {
            let copy = scratch.join("script.c");
            let name = self.script.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"");
            fs::write(&copy, format!("#line 1 \"{name}\"\n{text}"))?;
            command.arg("-iquote").arg(self.folder()).arg(copy);
        } else {
            command.arg(&self.script);
        }
        run_limited(command).with_context(|| format!("cannot run {}", self.clang.display()))
    }

    fn folder(&self) -> &Path {
        let folder = self.script.parent().filter(|folder| !folder.as_os_str().is_empty());
        folder.unwrap_or(Path::new("."))
    }
}

fn run_limited(mut command: Command) -> std::io::Result<Output> {
    let clang =
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    for (resource, most) in LIMITS {
        let most = Some(getrlimit(resource).current.map_or(most, |own| own.min(most)));
        // This fails only if it has ended already.
        let _ = prlimit(
            Some(Pid::from_child(&clang)),
            resource,
            Rlimit { current: most, maximum: most },
        );
    }
    clang.wait_with_output()
}

fn find_clang(chosen: Option<&Path>) -> Result<PathBuf> {
    let runnable = |path: &PathBuf| {
        fs::metadata(path).is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
    };
    let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    let search = |name: &Path| std::env::split_paths(&path).map(|d| d.join(name)).find(runnable);
    if let Some(chosen) = chosen {
        let has_folder = chosen.as_os_str().as_bytes().contains(&b'/');
        let found = if has_folder { Some(chosen.into()).filter(runnable) } else { search(chosen) };
        return found
            .with_context(|| format!("--clang-path: {} is not a program", chosen.display()));
    }
    let versioned = (11..=30).rev().map(|version| format!("clang-{version}"));
    match ["clang".to_owned()].into_iter().chain(versioned).find_map(|n| search(n.as_ref())) {
        Some(clang) => Ok(clang),
        None => bail!(
            "a C script needs clang, and none is on PATH; install it, name it with \
             --clang-path, or give a compiled .o file"
        ),
    }
}

/// `LINUX_VERSION_CODE` for a release such as `6.1.0-18-amd64`.
fn version_code(release: &OsStr) -> u32 {
    let release = release.to_string_lossy();
    let mut parts = release.split(|c: char| !c.is_ascii_digit()).map(|n| n.parse().unwrap_or(0));
    (0..3).fold(0, |code, _| code << 8 | parts.next().unwrap_or(0).min(255))
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

/// The text of a file with a UTF-16 byte-order mark, which clang refuses.
fn from_utf16(bytes: &[u8]) -> Option<String> {
    let (unit, rest): (fn([u8; 2]) -> u16, _) = match bytes {
        [0xff, 0xfe, rest @ ..] => (u16::from_le_bytes, rest),
        [0xfe, 0xff, rest @ ..] => (u16::from_be_bytes, rest),
        _ => return None,
    };
    let units: Vec<_> = rest.as_chunks().0.iter().copied().map(unit).collect();
    Some(String::from_utf16_lossy(&units))
}

/// The files after the colon of a make rule.
fn prerequisites(rule: &[u8]) -> Vec<PathBuf> {
    let mut words = vec![Vec::new()];
    let mut bytes = rule.iter().copied().skip_while(|&byte| byte != b':').skip(1).peekable();
    while let Some(byte) = bytes.next() {
        let literal = match (byte, bytes.peek()) {
            (b'\\', Some(b' ' | b'#')) | (b'$', Some(b'$')) => bytes.next(),
            (b'\\', Some(b'\n')) | (b' ' | b'\n', _) => None,
            _ => Some(byte),
        };
        match (literal, words.last_mut()) {
            (Some(byte), Some(word)) => word.push(byte),
            _ => words.push(Vec::new()),
        }
    }
    words.into_iter().filter(|w| !w.is_empty()).map(|w| OsString::from_vec(w).into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_codes_saturate_as_the_kernels_do() {
        assert_eq!(version_code("6.1.0-18-amd64".as_ref()), 0x06_01_00);
        assert_eq!(version_code("5.4.290".as_ref()), 0x05_04_ff);
    }

    #[test]
    fn make_rules_are_unescaped() {
        let found = prerequisites(b"script: a\\ b/it's.c \\\n  /x/$$y\\#.h\n");
        assert_eq!(found, [Path::new("a b/it's.c"), Path::new("/x/$y#.h")]);
    }
}
