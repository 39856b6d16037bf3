//! Finds the file behind a mapping, and holds on to it.

use std::collections::VecDeque;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use nix::sys::resource::{Resource, getrlimit};
use rustc_hash::FxHashMap;

use crate::debug_file::{below, build_id_path};
use crate::identity::open_if_same;
use crate::jit::{PerfMap, Refused};
use crate::mapping::living_thread;
use crate::module::{Module, Source, Version};
use crate::{Identity, Mapping};

/// How many files stay known after their last process has gone, for the next one.
const KEPT_MODULES: usize = 128;
/// How many processes are remembered as ways into other mount namespaces.
const KEPT_ROOTS: usize = 32;

/// A mapping, with the means to name its addresses.
#[derive(Clone)]
pub struct Region {
    pub(crate) mapping: Mapping,
    pub(crate) module: Option<Arc<Module>>,
    pub(crate) perf_map: Option<Arc<PerfMap>>,
}

/// Opens the files of mappings, each once.
#[derive(Default)]
pub struct Files {
    /// Where a recording's files are. `None` for processes of this moment.
    symfs: Option<PathBuf>,
    reads_lines: bool,
    modules: FxHashMap<Version, Weak<Module>>,
    kept: VecDeque<Arc<Module>>,
    /// Has a reference for each module that holds a descriptor.
    open: Arc<()>,
    vdso: Option<Arc<Module>>,
    perf_maps: FxHashMap<u32, Weak<PerfMap>>,
    refused_perf_maps: Refused,
    /// Processes that may see other files than this one does, the latest first.
    neighbours: VecDeque<u32>,
}

impl Files {
    /// For processes that run now, or did a moment ago, in any container.
    pub fn live() -> Self {
        Self::default()
    }

    /// Also reads source lines and inlined functions, which takes more time and memory.
    pub fn with_lines(self, reads_lines: bool) -> Self {
        Self { reads_lines, ..self }
    }

    /// For a recording, whose process ids mean nothing here. Files are sought below `symfs`
    /// (usually `/`), and by build id in perf's cache, `~/.debug`.
    pub fn recorded(symfs: impl Into<PathBuf>) -> Self {
        Self { symfs: Some(symfs.into()), ..Self::default() }
    }

    /// Opens what `pid` has mapped. If that cannot be found, the region has no symbols.
    pub fn open(&mut self, pid: u32, mapping: Mapping) -> Region {
        let module =
            if mapping.has_file() { self.module(pid, &mapping) } else { self.vdso(&mapping) };
        let perf_map = mapping.may_be_jit().then(|| self.perf_map(pid));
        Region { mapping, module, perf_map }
    }

    /// The perf maps that a recording's addresses were not named from, as they are other users'.
    pub fn refused_perf_maps(&self) -> Vec<PathBuf> {
        let paths = self.refused_perf_maps.lock();
        paths.map(|paths| paths.iter().cloned().collect()).unwrap_or_default()
    }

    fn module(&mut self, pid: u32, mapping: &Mapping) -> Option<Arc<Module>> {
        let (file, root) = match &self.symfs {
            Some(symfs) => (find_recorded(symfs, mapping)?, symfs.clone()),
            None => self.find_live(pid, mapping)?,
        };
        let version = Version::of(&file)?;
        if let Some(module) = self.modules.get(&version).and_then(Weak::upgrade) {
            return Some(module);
        }
        let mut debug_roots = vec![root, "/".into()];
        debug_roots.dedup();
        let (path, reads_lines, fetches) =
            (mapping.path.clone(), self.reads_lines, self.symfs.is_none());
        let source = Source::File { file, version, path, debug_roots, reads_lines, fetches };
        let module = Arc::new(Module::new(source, self.open.clone()));
        // Half of the descriptors are left to the rest of the program.
        let limit = getrlimit(Resource::RLIMIT_NOFILE).map_or(1024, |(soft, _)| soft);
        if Arc::strong_count(&self.open) as u64 > limit / 2 {
            module.image();
        }
        if self.modules.len() == self.modules.capacity() {
            self.modules.retain(|_, module| module.strong_count() > 0);
        }
        self.modules.insert(version, Arc::downgrade(&module));
        if self.kept.len() == KEPT_MODULES {
            self.kept.pop_front();
        }
        self.kept.push_back(module.clone());
        Some(module)
    }

    /// Tells of a process through which the files of others may be found after they have exited,
    /// such as one that has just forked.
    pub fn note_neighbour(&mut self, pid: u32) {
        self.neighbours.retain(|&known| known != pid);
        self.neighbours.truncate(KEPT_ROOTS - 1);
        self.neighbours.push_front(pid);
    }

    /// Closes the files that no region uses, so that their file systems can be unmounted.
    pub fn close_unused(&mut self) {
        self.kept.retain(|module| module.is_parsed() || Arc::strong_count(module) > 1);
    }

    /// The file, and the root directory below which its debug file may be.
    fn find_live(&mut self, pid: u32, mapping: &Mapping) -> Option<(File, PathBuf)> {
        let open = |path: &Path| open_if_same(path, &mapping.identity);
        if mapping.identity != Identity::Unknown
            && let Some(file) = open(&mapping.path)
        {
            return Some((file, "/".into()));
        }
        let pid = living_thread(pid);
        let root_of = |pid: u32| PathBuf::from(format!("/proc/{pid}/root"));
        let link = format!("/proc/{pid}/map_files/{:x}-{:x}", mapping.start, mapping.end);
        let by_path = open(&below(&root_of(pid), &mapping.path));
        if let Some(file) = by_path.or_else(|| open(link.as_ref())) {
            self.note_neighbour(pid);
            return Some((file, root_of(pid)));
        }
        // The process has gone, but another may still be in its container.
        let mut roots = self.neighbours.iter().map(|&pid| root_of(pid));
        roots.find_map(|root| Some((open(&below(&root, &mapping.path))?, root)))
    }

    fn vdso(&mut self, mapping: &Mapping) -> Option<Arc<Module>> {
        // A 32-bit process has another vDSO, and a recording may be of another kernel.
        let is_ours = mapping.is_vdso() && mapping.start > u32::MAX.into() && self.symfs.is_none();
        let new = || Arc::new(Module::new(Source::Vdso, Arc::default()));
        is_ours.then(|| self.vdso.get_or_insert_with(new).clone())
    }

    fn perf_map(&mut self, pid: u32) -> Arc<PerfMap> {
        if let Some(map) = self.perf_maps.get(&pid).and_then(Weak::upgrade) {
            return map;
        }
        let map = Arc::new(match &self.symfs {
            Some(symfs) => PerfMap::recorded(symfs, pid, Some(self.refused_perf_maps.clone())),
            None => PerfMap::live(pid),
        });
        self.perf_maps.retain(|_, map| map.strong_count() > 0);
        self.perf_maps.insert(pid, Arc::downgrade(&map));
        map
    }
}

fn find_recorded(symfs: &Path, mapping: &Mapping) -> Option<File> {
    open_if_same(&below(symfs, &mapping.path), &mapping.identity).or_else(|| {
        let Identity::BuildId(id) = &mapping.identity else { return None };
        // Not `home_dir`, which can go through NSS, as a static binary must not.
        let cached = Path::new(&std::env::var_os("HOME")?).join(".debug").join(build_id_path(id)?);
        open_if_same(&cached.join("elf"), &mapping.identity)
    })
}
