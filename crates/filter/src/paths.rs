//! The absolute paths that a call touches.

use rustc_hash::{FxHashMap, FxHashSet};
use sysbeam_abi::{AT_FDCWD, Call, Direction, Field, Format, Storage, Type};
use sysbeam_decode::{Descriptor, Invocation, Outcome, Session, Task};

use crate::Pattern;
use crate::texts::Texts;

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

/// Whether the exit may bring a path that the entry lacks.
pub fn may_learn_more(call: &Invocation) -> bool {
    let gives_descriptors = |ty: &Type| match ty {
        Type::Pointer { direction: Direction::In, .. } => false,
        Type::Pointer { target, .. } => target.contains(&mut is_descriptor),
        _ => false,
    };
    call.is_incomplete() || is_descriptor(call.call.result) || holds(call.call, gives_descriptors)
}

/// `path` from `base`, without `.`, `..` and doubled slashes.
pub fn absolute(base: &[u8], path: &[u8]) -> Vec<u8> {
    let base = if path.starts_with(b"/") { b"" } else { base };
    let mut whole = Vec::with_capacity(base.len() + path.len() + 2);
    for component in [base, path].into_iter().flat_map(|part| part.split(|&byte| byte == b'/')) {
        match component {
            b"" | b"." => {}
            b".." => whole.truncate(whole.iter().rposition(|&byte| byte == b'/').unwrap_or(0)),
            name => whole.extend([b"/", name].into_iter().flatten()),
        }
    }
    if whole.is_empty() { b"/".to_vec() } else { whole }
}

fn directory_in(call: &Invocation, field: &Field) -> Option<i32> {
    match (field.ty, &field.storage) {
        (Type::Int(_, Format::Directory), Storage::Register(index)) => {
            Some(call.registers[*index] as i32)
        }
        _ => None,
    }
}

/// The descriptors that the call works on. A directory that only anchors a path is not one.
fn descriptors(call: &Invocation) -> impl Iterator<Item = (i32, &Descriptor)> {
    let fields = &call.call.arguments.fields;
    let only_anchors = move |number| {
        let is_anchor = |pair: &[Field]| {
            let has_path = |index: usize| {
                call.at_entry
                    .string(call.registers[index], 1)
                    .is_some_and(|(text, _)| !text.is_empty())
            };
            directory_in(call, &pair[0]) == Some(number)
                && matches!(pair[1].storage, Storage::Register(index) if has_path(index))
        };
        number == AT_FDCWD || fields.windows(2).any(is_anchor)
    };
    let taken = call.at_entry.descriptors().filter(move |(number, _)| !only_anchors(*number));
    taken.chain(call.at_exit.descriptors())
}

fn is_named(descriptor: &Descriptor, patterns: &[Pattern]) -> bool {
    let name = match &descriptor.socket {
        Some(socket) => socket.path.as_deref(),
        None => Some(&descriptor.name[..]),
    };
    name.is_some_and(|name| patterns.iter().any(|pattern| pattern.matches(name)))
}

/// Whether a path among the arguments matches.
fn spells(call: &Invocation, session: &Session, patterns: &[Pattern]) -> bool {
    let mut directory = AT_FDCWD;
    call.call.arguments.shown_fields().any(|field| {
        directory = directory_in(call, field).unwrap_or(directory);
        if !field.ty.contains(&mut is_path) {
            return false;
        }
        let base = call.at_entry.descriptor(directory).map(|base| &base.name[..]);
        let texts = Texts::of(call, session, field).all.into_iter();
        texts.filter(|text| text.is_path && !text.is_cut && !text.bytes.is_empty()).any(|text| {
            // A recording of perf's may lack the directory.
            let path = match base.or(text.bytes.starts_with(b"/").then_some(b"")) {
                Some(base) => absolute(base, &text.bytes),
                None => text.bytes,
            };
            patterns.iter().any(|pattern| pattern.matches(&path))
        })
    })
}

/// Whether the call names a matching path, or uses a descriptor that has one.
pub fn touches(call: &Invocation, session: &Session, patterns: &[Pattern]) -> bool {
    descriptors(call).any(|(_, descriptor)| is_named(descriptor, patterns))
        || spells(call, session, patterns)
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
    pub fn follow(&mut self, call: &Invocation, session: &Session, patterns: &[Pattern]) {
        let (pid, Outcome::Returned(result)) = (call.task.pid, call.outcome) else { return };
        let file =
            call.at_exit.descriptor(result as i32).filter(|_| is_descriptor(call.call.result));
        let gone = match file {
            Some(file) if is_named(file, patterns) || spells(call, session, patterns) => {
                self.descriptors.entry(pid).or_default().insert(result as i32, file.inode);
                if !is_named(file, patterns) {
                    self.note_target(file.inode, &file.name);
                }
                return;
            }
            Some(_) => result,
            None if call.call.name == "close" => call.registers[0],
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
    fn every_spelling_gives_one_path() {
        for (base, path) in
            [("/", "etc/x"), ("/tmp", "../../etc/./x/"), ("/tmp", "//etc//x"), ("/etc/x", ".")]
        {
            assert_eq!(super::absolute(base.as_bytes(), path.as_bytes()), b"/etc/x");
        }
        assert_eq!(super::absolute(b"/etc", b".."), b"/");
    }

    #[test]
    fn only_the_newest_targets_of_links_are_remembered() {
        let (mut files, most) = (super::OpenFiles::default(), super::KEPT_TARGETS);
        (0..3 * most + 1).for_each(|number| files.note_target(7, &number.to_le_bytes()));
        assert_eq!(files.targets.each_ref().map(|targets| targets[&7].len()), [1, most]);
        assert!(files.targets[1][&7].contains(&(2 * most).to_le_bytes()[..]));
    }
}
