//! Finds in the kernel's BTF the fields that `fields.rs` lists, and the ids that loading needs.

use std::fs::File;
use std::io::Read;

use super::btf::{Btf, Kind};
use super::fields::{ABSENT, FIELDS, KernelField};
use super::mapped::MappedFile;
use super::requirements::KERNEL_BTF;
use crate::Error;
use crate::Failing;

/// Cast to this, any address can be read as a plain integer.
const WORD_STRUCTURE: &str = "timespec64";
const CAST_FUNCTION: &str = "bpf_rdonly_cast";
const TASK_ITERATOR: &str = "bpf_iter_task";
/// The enumeration of the kernel's helpers, and the newest of those that the programs call.
const HELPER_LIST: &str = "bpf_func_id";
const HELPERS: [&str; 5] =
    ["copy_from_user_task", "loop", "find_vma", "task_pt_regs", "get_attach_cookie"];
/// It came in Linux 6.0, as did the arguments that the hooks expect of io_uring's tracepoints.
const RECENT_IO_URING: &str = "io_kiocb.cmd";
/// Linux 7 guards its tracepoints with a fast SRCU in place of turning preemption off. Older kernels
/// lack either that SRCU's variable or the type of a fast one.
const PREEMPTIBLE_TRACEPOINTS: [(Kind, &str); 2] =
    [(Kind::Variable, "tracepoint_srcu_srcu_data"), (Kind::Struct, "srcu_ctr")];
const PER_CPU_SECTION: &str = ".data..percpu";

/// What the programs need to know of this kernel's types.
pub struct KernelLayout {
    /// `struct offsets`
    pub offsets: Vec<u32>,
    /// Where kernel memory can be read directly: the ids of `bpf_rdonly_cast`, and of a
    /// structure that begins with a 64-bit integer.
    pub cast: Option<(u32, u32)>,
    /// The id of each of the tracepoints' types that were asked for, or 0.
    pub tracepoints: Vec<u32>,
    /// The id of the function that a walk over all tasks attaches to, or 0.
    pub task_iterator: u32,
    /// Whether it has io_uring, with every field that the hooks read.
    pub has_io_uring: bool,
    /// Whether a raw tracepoint's program runs with preemption on.
    pub is_preemptible: bool,
}

impl KernelLayout {
    /// Whether the kernel has the field with this name in `fields.rs`.
    pub fn has_field(&self, name: &str) -> bool {
        FIELDS.iter().zip(&self.offsets).any(|(field, &at)| field.name == name && at != ABSENT)
    }
}

/// What must be looked up for a path of `fields.rs`.
fn root_of(path: &str) -> (Kind, &str) {
    match path.strip_prefix('@') {
        Some(variable) => (Kind::Variable, variable),
        None => (Kind::Struct, path.split('.').next().unwrap_or(path)),
    }
}

/// The number that a path of `fields.rs` stands for.
fn resolve<'a>(btf: &Btf<'a>, path: &'a str) -> Option<u32> {
    if let Some(variable) = path.strip_prefix('@') {
        let section = btf.id(Kind::Section, PER_CPU_SECTION)?;
        return btf.place_in(section, btf.id(Kind::Variable, variable)?);
    }
    let (path, unit) = path.strip_suffix(":bits").map_or((path, 8), |path| (path, 1));
    let (path, extra) = path.split_once('+').unwrap_or((path, "0"));
    let mut names = path.split('.');
    let root = btf.id(Kind::Struct, names.next()?)?;
    if !path.contains('.') {
        return btf.size(root);
    }
    let step = |(offset, ty), name| btf.member(ty, name).map(|(more, ty)| (offset + more, ty));
    let (bits, _) = names.try_fold((0, root), step)?;
    Some(bits / unit + extra.parse::<u32>().ok()?)
}

fn unusable(cause: String) -> Error {
    Error::new(crate::ErrorKind::System, format!("cannot use BPF: {cause}"))
}

fn check_helpers(btf: &Btf) -> Result<(), Error> {
    let list = btf.id(Kind::Enum, HELPER_LIST).and_then(|list| btf.enumerators(list));
    let known: Vec<_> =
        list.into_iter().flatten().filter_map(|name| name.strip_prefix(b"BPF_FUNC_")).collect();
    match HELPERS.iter().find(|helper| !known.contains(&helper.as_bytes())) {
        None => Ok(()),
        Some(helper) => Err(unusable(format!(
            "this kernel's BPF lacks the helper bpf_{helper}; boot Linux 6.1 or later"
        ))),
    }
}

fn layout_in(bytes: &[u8], tracepoints: &[String]) -> Result<KernelLayout, Error> {
    let unsupported =
        |problem: &str| unusable(format!("{problem}; a newer sysbeam may know this kernel"));
    let roots = FIELDS.iter().flat_map(|field| field.paths).map(|path| root_of(path));
    let names = roots
        .chain([(Kind::Struct, WORD_STRUCTURE), (Kind::Enum, HELPER_LIST)])
        .chain([(Kind::Section, PER_CPU_SECTION)])
        .chain(PREEMPTIBLE_TRACEPOINTS)
        .chain([CAST_FUNCTION, TASK_ITERATOR].map(|name| (Kind::Function, name)));
    let names = names.chain(tracepoints.iter().map(|name| (Kind::Typedef, name.as_str())));
    let btf = Btf::read(bytes, names).map_err(|cause| unsupported(&cause.to_string()))?;
    check_helpers(&btf)?;
    let offset_of = |field: &KernelField| {
        let found = field.paths.iter().find_map(|path| resolve(&btf, path));
        found.or(field.is_optional.then_some(ABSENT)).ok_or_else(|| {
            let paths = field.paths.join(" | ");
            unsupported(&format!("this kernel has no field {paths}, which sysbeam reads"))
        })
    };
    let is_preemptible =
        PREEMPTIBLE_TRACEPOINTS.iter().all(|&(kind, name)| btf.id(kind, name).is_some());
    Ok(KernelLayout {
        has_io_uring: resolve(&btf, RECENT_IO_URING).is_some()
            && FIELDS
                .iter()
                .filter(|field| field.name.starts_with("io_"))
                .all(|field| offset_of(field).is_ok_and(|offset| offset != ABSENT)),
        is_preemptible,
        offsets: FIELDS.iter().map(offset_of).collect::<Result<_, _>>()?,
        cast: btf.id(Kind::Function, CAST_FUNCTION).zip(btf.id(Kind::Struct, WORD_STRUCTURE)),
        task_iterator: btf.id(Kind::Function, TASK_ITERATOR).unwrap_or(0),
        tracepoints: tracepoints
            .iter()
            .map(|name| btf.id(Kind::Typedef, name).unwrap_or(0))
            .collect(),
    })
}

fn with_kernel_btf<T>(read: impl FnOnce(&[u8]) -> Result<T, Error>) -> Result<T, Error> {
    let mut file = File::open(KERNEL_BTF).failing_to("open the kernel's BTF")?;
    // Before Linux 6.16 it cannot be mapped.
    if let Ok(mapped) = MappedFile::new(&file) {
        return read(mapped.bytes());
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).failing_to("read the kernel's BTF")?;
    read(&bytes)
}

/// `tracepoints` are the names of their types, such as `btf_trace_sched_switch`.
pub fn read(tracepoints: &[String]) -> Result<KernelLayout, Error> {
    with_kernel_btf(|bytes| layout_in(bytes, tracepoints))
}

/// Whether BPF's ring buffer is known to notice that its own CPU holds its lock already
/// (commit a650d38915c1, "bpf: Convert ringbuf map to rqspinlock").
pub fn ring_survives_nesting() -> bool {
    let [ring, lock] = [(Kind::Struct, "bpf_ringbuf"), (Kind::Typedef, "rqspinlock_t")];
    let has_that_lock = |bytes: &[u8]| {
        let btf = Btf::read(bytes, [ring, lock]).ok()?;
        let (_, found) = btf.member(btf.id(ring.0, ring.1)?, "spinlock")?;
        Some(found == btf.id(lock.0, lock.1)?)
    };
    with_kernel_btf(|bytes| Ok(has_that_lock(bytes))).is_ok_and(|answer| answer == Some(true))
}
