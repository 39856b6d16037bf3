//! A mapped file, parsed when an address first needs it.

use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use crate::cfi::CallFrames;
use crate::elf::{self, Contents, Segment};
use crate::table::Table;
use crate::{Mapping, debug_file};

/// One state of one file: it changes when the file is written.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Version {
    device: u64,
    inode: u64,
    size: u64,
    modified: (i64, i64),
}

impl Version {
    pub fn of(file: &File) -> Option<Self> {
        let status = file.metadata().ok()?;
        let modified = (status.mtime(), status.mtime_nsec());
        Some(Self { device: status.dev(), inode: status.ino(), size: status.size(), modified })
    }
}

pub(crate) enum Source {
    File {
        file: File,
        version: Version,
        path: PathBuf,
        debug_roots: Vec<PathBuf>,
    },
    /// The running kernel's vDSO for processes of this one's kind.
    Vdso,
}

pub(crate) struct Module {
    source: Mutex<Option<Source>>,
    image: OnceLock<Option<Image>>,
    /// Counts the modules that hold a descriptor.
    open: Mutex<Option<Arc<()>>>,
}

pub(crate) struct Image {
    segments: Vec<Segment>,
    pub symbols: Table,
    pub frames: CallFrames,
}

impl Module {
    pub fn new(source: Source, open: Arc<()>) -> Self {
        Self { source: Some(source).into(), image: OnceLock::new(), open: Some(open).into() }
    }

    pub fn is_parsed(&self) -> bool {
        self.image.get().is_some()
    }

    /// Parses the file and closes it, so that it no longer keeps its file system busy.
    pub fn image(&self) -> Option<&Image> {
        let parse = || {
            self.open.lock().ok()?.take();
            let contents = self.source.lock().ok()?.take()?.read()?;
            let Contents { segments, symbols, frames, .. } = contents;
            Some(Image { segments, symbols: Table::new(symbols), frames })
        };
        self.image.get_or_init(parse).as_ref()
    }
}

impl Source {
    fn read(self) -> Option<Contents> {
        let Self::File { file, version, path, debug_roots } = self else {
            return elf::read(&own_vdso()?[..]);
        };
        let mut contents = elf::read_file(&file)?;
        if Version::of(&file)? != version {
            return None;
        }
        if !contents.has_symtab
            && let Some(debug) = debug_file::find(&contents, &path, &debug_roots)
        {
            contents.symbols.extend(debug.symbols);
            contents.frames.complete_with(debug.frames);
        }
        Some(contents)
    }
}

impl Image {
    /// The address that the file's own tables use for an offset in it.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        self.segments.iter().find_map(|segment| {
            let within = offset.checked_sub(segment.offset).filter(|&at| at < segment.size)?;
            segment.address.checked_add(within)
        })
    }
}

fn own_vdso() -> Option<Vec<u8>> {
    let vdso = Mapping::of_process(std::process::id()).ok()?.into_iter().find(Mapping::is_vdso)?;
    let mut bytes = vec![0; (vdso.end - vdso.start) as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, vdso.start).ok()?;
    Some(bytes)
}
