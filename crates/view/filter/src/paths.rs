//! The absolute paths that a call touches.

use rustc_hash::{FxHashMap, FxHashSet};
use sysbeam_abi::{AT_FDCWD, Call, Field, Format, Storage, Type};
use sysbeam_decode::{Descriptor, Invocation, Outcome, Session, Task, absolute};
use sysbeam_text::Glob;

use crate::texts::{Text, Texts, any_holds, failed_with, lacks_a_name};

/// At least so many of the newest files that symbolic links have led to are remembered.
const KEPT_TARGETS: usize = 16_384;

fn is_descriptor(ty: &Type) -> bool {
    matches!(ty, Type::Int(_, Format::Descriptor | Format::Directory))
}

fn is_path(ty: &Type) -> bool {
    matches!(ty, Type::String { is_path: true, .. })
}

fn holds(call: &Call, mut is_wanted: impl FnMut(&Type) -> bool) -> bool {
    call.arguments.shown_fields().any(|field| field.ty.contains(&mut is_wanted))
}

pub fn can_have_path(call: &Call) -> bool {
    // Formatters such as select's name descriptors that no type mentions.
    let is_on_files =
        |group| sysbeam_abi::Group::named(group).is_some_and(|it| call.groups.contains(it));
    is_descriptor(call.result)
        || holds(call, |ty| is_descriptor(ty) || is_path(ty))
        || ["desc", "file"].into_iter().any(is_on_files)
}

/// The arguments that may have more descriptors than a line shows.
pub fn descriptor_lists(call: &Call) -> impl Iterator<Item = &Field> {
    call.arguments.shown_fields().filter(|field| {
        // A formatter's input, such as a set of `select`, is captured whole.
        let mut whole: *const Type = std::ptr::null();
        field.ty.contains(&mut |ty| {
            if let Type::Via { inner, .. } = ty {
                whole = *inner;
            }
            ty.is_limited_list() && !std::ptr::eq(ty, whole) && ty.contains(&mut is_descriptor)
        })
    })
}

/// Whether the exit may bring a path that the entry lacks.
pub fn may_learn_more(call: &Invocation) -> bool {
    let gives_descriptors = |ty: &Type| match ty {
        Type::Pointer { direction, target, .. } => {
            direction.needs_exit() && target.contains(&mut is_descriptor)
        }
        _ => false,
    };
    call.is_incomplete() || is_descriptor(call.call.result) || holds(call.call, gives_descriptors)
}

fn directory_in(call: &Invocation, field: &Field) -> Option<i32> {
    let is_directory = |ty: &Type| matches!(ty, Type::Int(_, Format::Directory));
    let Storage::Register(index) = field.storage else { return None };
    match field.ty {
        Type::Switch(switch) => switch.types().any(is_directory),
        ty => is_directory(ty),
    }
    .then_some(call.registers[index] as i32)
}

/// The arguments with paths, and the directory that each counts from.
fn path_arguments(call: &Invocation) -> impl Iterator<Item = (&'static Field, i32)> {
    let fields = || call.call.arguments.shown_fields();
    // In `fsconfig` it comes after the path.
    let mut directory = fields().find_map(|field| directory_in(call, field)).unwrap_or(AT_FDCWD);
    fields().filter_map(move |field| {
        directory = directory_in(call, field).unwrap_or(directory);
        field.ty.contains(&mut is_path).then_some((field, directory))
    })
}

/// The descriptors that the call works on. A directory that only anchors a path is not one.
fn descriptors(call: &Invocation) -> impl Iterator<Item = (i32, &Descriptor)> {
    let has_path = move |field: &Field| {
        let Storage::Register(index) = field.storage else { return false };
        call.at_entry.string(call.registers[index], 1).is_some_and(|(text, _)| !text.is_empty())
    };
    let only_anchors = move |number| {
        let mut fields = call.call.arguments.shown_fields();
        number == AT_FDCWD
            || fields.any(|field| directory_in(call, field) == Some(number))
                && path_arguments(call).any(|(field, from)| from == number && has_path(field))
    };
    let taken = call.at_entry.descriptors().filter(move |(number, _)| !only_anchors(*number));
    taken.chain(call.at_exit.descriptors())
}

fn matches_any(text: &Text, patterns: &[Glob]) -> Option<bool> {
    any_holds(patterns.iter().map(|pattern| text.matches(pattern)))
}

fn is_named(descriptor: &Descriptor, patterns: &[Glob]) -> Option<bool> {
    let name = match &descriptor.socket {
        Some(socket) => socket.path.as_deref(),
        None => Some(&descriptor.name[..]),
    };
    name.map_or(Some(false), |name| matches_any(&Text::of_name(name), patterns))
}

/// Whether one path argument leads to a match from `directory`.
fn leads_to(call: &Invocation, directory: i32, path: &Text, patterns: &[Glob]) -> Option<bool> {
    if path.is_cut {
        // A `..` in the rest may lead anywhere. One that the kernel could not take names no file.
        return ["ENAMETOOLONG", "EFAULT"].iter().any(|it| failed_with(call, it)).then_some(false);
    }
    let base = match call.at_entry.descriptor(directory) {
        _ if path.bytes.starts_with(b"/") => Text::default(),
        Some(base) => Text::of_name(&base.name),
        None if failed_with(call, "EBADF") => return Some(false),
        // A recording of perf's may lack the directory.
        None => Text { lacks_start: true, ..Text::default() },
    };
    matches_any(&Text { bytes: absolute(&base.bytes, &path.bytes), ..base }, patterns)
}

/// Whether a path among the arguments matches, if that can be told.
fn spells(call: &Invocation, session: &Session, patterns: &[Glob]) -> Option<bool> {
    any_holds(path_arguments(call).map(|(field, directory)| {
        let texts = Texts::of(call, session, field, None);
        let paths = texts.all.iter().filter(|text| text.is_path && !text.bytes.is_empty());
        let answers = paths.map(|path| leads_to(call, directory, path, patterns));
        any_holds(answers.chain([(!texts.is_partial).then_some(false)]))
    }))
}

/// Whether the call names a matching path, or uses a descriptor that has one, if that can be told.
pub fn touches(call: &Invocation, session: &Session, patterns: &[Glob]) -> Option<bool> {
    let of_descriptors = descriptors(call).map(|(_, descriptor)| is_named(descriptor, patterns));
    let of_unnamed = (!lacks_a_name(call)).then_some(false);
    any_holds(of_descriptors.chain([of_unnamed, spells(call, session, patterns)]))
}

/// What strace's `-e trace-fds` and `-P` name. Paths count as they are spelled.
pub struct NamedFiles {
    pub has_descriptor: Box<dyn Fn(u32) -> bool>,
    pub paths: Vec<Vec<u8>>,
}

/// Whether one of `files` is among the call's arguments, if that can be told.
pub fn takes(call: &Invocation, session: &Session, files: &NamedFiles) -> Option<bool> {
    let texts = Texts::of_all_arguments(call, session);
    let is_wanted = |path: &Vec<u8>| files.paths.contains(path);
    let has_found = texts.all.iter().any(|it| it.is_path && !it.is_cut && is_wanted(&it.bytes))
        || texts.descriptors.iter().any(|(number, name)| {
            (files.has_descriptor)(*number) || name.as_ref().is_some_and(is_wanted)
        });
    let is_partial = || {
        // A path that could not be read yet may come with the exit.
        call.outcome == Outcome::Pending && call.is_incomplete()
            || descriptor_lists(call.call).any(|it| Texts::of(call, session, it, None).is_partial)
            || !files.paths.is_empty() && spells(call, session, &[]).is_none()
    };
    (has_found || !is_partial()).then_some(has_found)
}

/// Files that were opened by a matching path, whatever they are called now.
#[derive(Default)]
pub struct OpenFiles {
    /// By process and descriptor, the inode. This outlasts a rename.
    descriptors: FxHashMap<u32, FxHashMap<i32, u64>>,
    /// By inode, the names that symbolic links have led to. This outlasts a dup and a fork.
    /// The newer ones come first.
    targets: [FxHashMap<u64, FxHashSet<Vec<u8>>>; 2],
    newer_targets: usize,
}

impl OpenFiles {
    pub fn are_used_by(&self, call: &Invocation) -> bool {
        let open = self.descriptors.get(&call.task.pid);
        descriptors(call).any(|(number, file)| {
            open.and_then(|open| open.get(&number)) == Some(&file.inode)
                || (self.targets.iter().filter_map(|targets| targets.get(&file.inode)))
                    .any(|names| names.contains(&file.name))
        })
    }

    fn note_target(&mut self, inode: u64, name: &[u8]) {
        // Names are counted, not inodes: a file system gives one number to file after file.
        if self.newer_targets == KEPT_TARGETS {
            self.targets = [FxHashMap::default(), std::mem::take(&mut self.targets[0])];
            self.newer_targets = 0;
        }
        let is_new = self.targets[0].entry(inode).or_default().insert(name.into());
        self.newer_targets += usize::from(is_new);
    }

    /// Takes note of what a call has opened or closed.
    pub fn follow(&mut self, call: &Invocation, session: &Session, patterns: &[Glob]) {
        let (pid, Outcome::Returned(result)) = (call.task.pid, call.outcome) else { return };
        let file =
            call.at_exit.descriptor(result as i32).filter(|_| is_descriptor(call.call.result));
        let is_wanted = |file| is_named(file, patterns) == Some(true);
        let gone = match file {
            Some(file) if is_wanted(file) || spells(call, session, patterns) == Some(true) => {
                self.descriptors.entry(pid).or_default().insert(result as i32, file.inode);
                if !is_wanted(file) {
                    self.note_target(file.inode, &file.name);
                }
                return;
            }
            Some(_) => result,
            None if call.call.closes => call.registers[0],
            None => return,
        };
        self.descriptors.get_mut(&pid).and_then(|open| open.remove(&(gone as i32)));
    }

    pub fn forget(&mut self, task: &Task) {
        if task.tid == task.pid {
            self.descriptors.remove(&task.pid);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_newest_targets_of_links_are_remembered() {
        let (mut files, most) = (super::OpenFiles::default(), super::KEPT_TARGETS);
        (0..3 * most + 1).for_each(|number| files.note_target(7, &number.to_le_bytes()));
        assert_eq!(files.targets.each_ref().map(|targets| targets[&7].len()), [1, most]);
        assert!(files.targets[1][&7].contains(&(2 * most).to_le_bytes()[..]));
    }
}
