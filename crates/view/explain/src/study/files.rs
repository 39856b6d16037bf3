//! What became of each path.

use rustc_hash::FxHashMap;
use sysbeam_abi::Storage;
use sysbeam_decode::Invocation;

use super::kinds::Kind;
use super::{Step, Study};

const MOST_FILES: usize = 250_000;

#[derive(Default)]
pub struct File {
    pub opens: u64,
    pub read: u64,
    pub written: u64,
    pub misses: u64,
    pub refusals: u64,
    /// When a call last found it.
    pub last_found: u64,
    pub was_created: bool,
    /// The run itself may have put in what it holds.
    pub was_written: bool,
    /// Another was renamed to it.
    pub was_replaced: bool,
    pub was_removed: bool,
    pub was_run: bool,
    /// As far as the trace has shown, it does not exist now.
    is_absent: bool,
}

pub type Files = FxHashMap<Box<[u8]>, File>;

pub fn is_refusal(error: i32) -> bool {
    matches!(error, libc::EACCES | libc::EPERM | libc::EROFS)
}

pub fn is_absence(error: i32) -> bool {
    matches!(error, libc::ENOENT | libc::ENOTDIR)
}

/// The kernel says `ENOENT` of a program that is there, if what should run it is not.
pub fn lacks_interpreter(call: &Invocation) -> bool {
    let starts = ["the interpreter ", "the ELF loader ", "the #! line "];
    let is_it = |text: &[u8]| starts.iter().any(|it| text.starts_with(it.as_bytes()));
    call.call.executes && call.why().cause().is_some_and(|it| is_it(it.text))
}

/// An argument that is a plain number, by the kernel's name for it.
pub fn argument(call: &Invocation, name: &str) -> Option<u64> {
    let Storage::Register(index) = call.call.arguments.field(name)?.storage else { return None };
    Some(call.registers[index])
}

/// Whether a call that opens would make the file, and whether it would fail if that exists.
pub fn creation(call: &Invocation) -> (bool, bool) {
    let how = || argument(call, "how").and_then(|at| call.at_entry.read(at, 4).try_into().ok());
    let flags = match call.call.name {
        "creat" => Some(libc::O_CREAT),
        _ => argument(call, "flags").map(|it| it as i32).or_else(|| how().map(i32::from_le_bytes)),
    };
    let has = |wanted| flags.is_some_and(|flags| flags & wanted == wanted);
    (has(libc::O_CREAT), has(libc::O_CREAT | libc::O_EXCL))
}

impl Study {
    pub(super) fn change_file(&mut self, path: &[u8], change: impl FnOnce(&mut File)) {
        if let Some(file) = self.files.get_mut(path) {
            change(file);
        } else if self.files.len() < MOST_FILES {
            change(self.files.entry(path.into()).or_default());
        } else {
            self.note_full("files");
        }
    }

    pub(super) fn note_paths(&mut self, step: Step) {
        let (call, kind) = (step.call, step.shape.kind);
        // An empty path stands for the descriptor beside it.
        let mut paths = call.paths().filter(|path| path.given.is_some_and(|it| !it.is_empty()));
        let Some(first) = paths.next() else {
            return step.error().into_iter().for_each(|error| self.note_error(step, error));
        };
        let second = paths.next();
        let spell = |it: sysbeam_decode::PathArgument<'_>| it.given.unwrap_or_default().to_vec();
        let path = first.absolute().unwrap_or_else(|| spell(first).into());
        let other = second.map(|it| it.absolute().unwrap_or_else(|| spell(it).into()));
        if let Some(error) = step.error() {
            // Of two paths, either may be at fault.
            if other.is_none()
                && (error == libc::ENOENT && !lacks_interpreter(call) || is_refusal(error))
            {
                self.change_file(&path, |file| match is_absence(error) {
                    true => (file.misses, file.is_absent) = (file.misses + 1, true),
                    false => file.refusals += 1,
                });
            }
            return self.note_failed_path(step, error, &path, other.as_deref());
        }
        let Some(result) = step.result() else { return };
        self.processes[step.process].activity().troubles.note_found(&path, kind);
        let found = |file: &mut File| (file.last_found, file.is_absent) = (call.ended, false);
        let was_absent = self.files.get_mut(&*path).is_some_and(|file| {
            let was_absent = file.is_absent;
            found(file);
            was_absent
        });
        let replace = |file: &mut File| {
            (file.was_replaced, file.was_written) = (true, true);
            found(file);
        };
        let create = |file: &mut File| {
            (file.was_created, file.was_written) = (true, true);
            found(file);
        };
        let has_flag = |flag: u32| argument(call, "flags").is_some_and(|it| it as u32 & flag != 0);
        match kind {
            Kind::Open => {
                let (may_create, must_create) = creation(call);
                // Its data is counted under the name that links have led to.
                let opened =
                    call.at_exit.descriptor(result as i32).filter(|it| it.name.starts_with(b"/"));
                self.change_file(opened.map_or(&path, |it| &it.name), |file| {
                    file.opens += 1;
                    file.was_written |= may_create;
                    file.was_created |= must_create || may_create && was_absent;
                    found(file);
                });
            }
            Kind::Exec => self.change_file(&path, |file| {
                file.was_run = true;
                found(file);
            }),
            Kind::Create => self.change_file(other.as_ref().unwrap_or(&path), create),
            Kind::Rename if has_flag(libc::RENAME_EXCHANGE) => {
                [Some(path), other]
                    .iter()
                    .flatten()
                    .for_each(|path| self.change_file(path, replace));
            }
            Kind::Remove | Kind::Rename => {
                self.change_file(&path, |file| {
                    (file.was_removed, file.is_absent, file.last_found) = (true, true, call.ended)
                });
                if let Some(other) = other {
                    self.change_file(&other, |file| {
                        let is_new = file.is_absent || has_flag(libc::RENAME_NOREPLACE);
                        if is_new { create(file) } else { replace(file) }
                    });
                }
            }
            _ => {}
        }
    }
}
