//! A mapped file, parsed when an address first needs it.

use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use crate::bare_code::BareCode;
use crate::cfi::{CallFrames, Row};
use crate::elf::{self, Contents, Segment};
use crate::go::{GoFrame, GoTable};
use crate::identity::open_if_same;
use crate::lines::{Lines, Memo};
use crate::python::Interpreter;
use crate::table::Table;
use crate::{Arch, Identity, Mapping, SourceFrame, Symbol, debug_file, debuginfod};

/// The most that a program's first function takes to make its calls, in bytes of code.
const ENTRY_SIZE: u64 = 64;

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
        reads_lines: bool,
        /// Ask debuginfod for what is missing.
        fetches: bool,
    },
    /// The running kernel's vDSO for processes of this one's kind.
    Vdso,
}

pub(crate) struct Module {
    source: Mutex<Option<Source>>,
    image: OnceLock<Option<Image>>,
    /// Counts the modules that hold a descriptor.
    open: Mutex<Option<Arc<()>>>,
    pub python: Option<Interpreter>,
}

pub(crate) struct Image {
    segments: Vec<Segment>,
    symbols: Table,
    pub frames: CallFrames,
    entry: u64,
    bare_code: BareCode,
    go: Option<GoTable>,
    lines: Option<Lines>,
    /// What debuginfod has brought, once it has.
    fetched: Arc<OnceLock<(Table, Option<Lines>)>>,
    rows: Memo<Option<Arc<Row>>>,
}

impl Module {
    pub fn new(source: Source, open: Arc<()>) -> Self {
        let python = match &source {
            Source::File { file, path, .. } => Interpreter::in_file(file, path),
            Source::Vdso => None,
        };
        Self {
            source: Some(source).into(),
            image: OnceLock::new(),
            open: Some(open).into(),
            python,
        }
    }

    pub fn is_parsed(&self) -> bool {
        self.image.get().is_some()
    }

    /// Parses the file and closes it, so that it no longer keeps its file system busy.
    pub fn image(&self) -> Option<&Image> {
        let parse = || {
            self.open.lock().ok()?.take();
            self.source.lock().ok()?.take()?.read()
        };
        self.image.get_or_init(parse).as_ref()
    }
}

impl Source {
    fn read(self) -> Option<Image> {
        let Self::File { file, version, path, debug_roots, reads_lines, fetches } = self else {
            return elf::read(&own_vdso()?[..], false).map(Image::new);
        };
        let mut contents = debug_file::read(&file, &debug_roots, reads_lines)?;
        if Version::of(&file)? != version {
            return None;
        }
        let lacks_lines = reads_lines && contents.debug_info.is_none();
        if contents.go.is_some() || contents.has_symtab && !lacks_lines {
            return Some(Image::new(contents));
        }
        if let Some(debug) = debug_file::find(&contents, &path, &debug_roots, reads_lines) {
            contents.symbols.extend(debug.symbols);
            contents.frames.complete_with(debug.frames);
            contents.debug_info = contents.debug_info.or(debug.debug_info);
            return Some(Image::new(contents));
        }
        let id = contents.build_id.take().filter(|_| fetches && debuginfod::is_wanted());
        let image = Image::new(contents);
        if let Some(id) = id {
            let (fetched, identity) = (image.fetched.clone(), Identity::BuildId(id.clone()));
            debuginfod::fetch(&id, move |path| {
                let file = open_if_same(&path, &identity);
                if let Some(debug) =
                    file.and_then(|it| debug_file::read(&it, &debug_roots, reads_lines))
                {
                    let _ = fetched
                        .set((Table::new(debug.symbols), debug.debug_info.and_then(Lines::new)));
                }
            });
        }
        Some(image)
    }
}

impl Image {
    fn new(contents: Contents) -> Image {
        let Contents { segments, symbols, frames, entry, bare_code, go, debug_info, .. } = contents;
        let (symbols, lines) = (Table::new(symbols), debug_info.and_then(Lines::new));
        let (fetched, rows) = Default::default();
        Image { segments, symbols, frames, entry, bare_code, go, lines, fetched, rows }
    }

    pub fn symbol(&self, address: u64) -> Option<Symbol<'_>> {
        self.symbols.find(address).or_else(|| self.fetched.get()?.0.find(address))
    }

    pub fn sources(&self, address: u64) -> Option<Arc<[SourceFrame]>> {
        let lines = || self.lines.as_ref().or_else(|| self.fetched.get()?.1.as_ref());
        self.go.as_ref().and_then(|go| go.sources(address)).or_else(|| Some(lines()?.at(address)))
    }

    /// How to find the caller of a frame at `address`, which for a caller lies in its call.
    pub fn row(&self, arch: Arch, address: u64, is_caller: bool) -> Option<Arc<Row>> {
        let find = || match self.go.as_ref().and_then(|go| go.frame(address)) {
            Some(GoFrame::Outermost) => Some(Row::outermost()),
            Some(frame @ (GoFrame::Sized(size) | GoFrame::Injected(size)))
                if arch == Arch::X86_64 =>
            {
                let pointer = (size > 0).then_some((arch.frame_pointer(), -16));
                let mut row = Row::of_fixed_frame(i64::from(size) + 8, pointer.into_iter());
                row.is_signal_frame = matches!(frame, GoFrame::Injected(_));
                Some(row)
            }
            Some(_) => None,
            None => self.frames.row(address).or_else(|| {
                if is_caller && self.entry != 0 && address.wrapping_sub(self.entry) < ENTRY_SIZE {
                    return Some(Row::outermost());
                }
                self.bare_code.row(address + u64::from(is_caller), is_caller)
            }),
        };
        self.rows.get(address << 1 | u64::from(is_caller), || find().map(Arc::new))
    }

    /// Whether its functions that have a frame also have a frame pointer.
    pub fn is_go(&self) -> bool {
        self.go.is_some()
    }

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
