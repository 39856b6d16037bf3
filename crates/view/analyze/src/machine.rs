//! The recorded machine at one moment: its threads, and what lay at each address.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use rustc_hash::FxHashMap;
use sysbeam_perfdata::{
    Body, Callchain, Features, FileIdentity, Metadata, Mmap, Mode, Origin, Sample,
};
use sysbeam_symbols::{AddressSpaces, Arch, Files, Identity, Mapping, Registers, Snapshot};
use sysbeam_text::Result;

use crate::input::InputOptions;
use crate::kernel::Kernel;

/// For a mapping of which an old recording has only the path. Whatever this machine has at that
/// path is probably another build.
const NO_FILE: Identity = Identity::Inode { major: 0, minor: 0, inode: 0, generation: 0 };

/// As many as the kernel gives of a chain by default.
const MOST_FRAMES: usize = 127;

/// The recorded machine's instruction set, if its stacks can be unwound.
pub(crate) fn arch_of(features: &Features) -> Option<Arch> {
    match features.arch.as_deref() {
        Some("x86_64") => Some(Arch::X86_64),
        Some("aarch64" | "arm64") => Some(Arch::Aarch64),
        _ => None,
    }
}

/// What is known of an address.
#[derive(Clone, Copy)]
pub(crate) struct ResolvedAddress<'a> {
    pub object: Option<&'a [u8]>,
    pub symbol: Option<(&'a str, u64)>,
    /// In the object's file; the address itself where there is none.
    pub offset: u64,
}

struct ThreadName {
    comm: Vec<u8>,
    alive: bool,
}

pub(crate) struct Machine {
    pub kernel: Kernel,
    threads: FxHashMap<u32, ThreadName>,
    /// The live threads of each process.
    population: FxHashMap<u32, u32>,
    files: Files,
    /// The user has said where the recorded files are.
    has_symfs: bool,
    spaces: AddressSpaces,
    /// Copies of stacks that were not unwound to their end.
    cut_stacks: u64,
}

impl Machine {
    pub fn new(options: &InputOptions) -> Result<Machine> {
        Ok(Machine {
            kernel: Kernel::new(options.kallsyms.as_deref())?,
            threads: FxHashMap::default(),
            population: FxHashMap::default(),
            files: Files::recorded(&options.symfs),
            has_symfs: options.symfs != std::path::Path::new("/"),
            spaces: AddressSpaces::default(),
            cut_stacks: 0,
        })
    }

    /// Follows a record. A sample makes its thread known.
    #[inline]
    pub fn update(&mut self, body: &Body<'_>, features: &Features) {
        match *body {
            Body::Sample(ref sample) => {
                let tid = sample.origin.tid;
                self.threads
                    .entry(tid)
                    .or_insert_with(|| ThreadName { comm: nameless(tid), alive: false });
            }
            Body::Comm { pid, tid, name, exec } => {
                if exec {
                    self.spaces.clear(pid);
                }
                self.name(pid, tid, name.to_vec());
            }
            Body::Fork(task) => {
                let parent = self.threads.get(&task.parent_tid).filter(|parent| parent.alive);
                self.name(
                    task.pid,
                    task.tid,
                    parent.map_or_else(|| nameless(task.tid), |it| it.comm.clone()),
                );
                if task.pid == task.tid {
                    self.spaces.fork(task.parent_pid, task.pid);
                }
            }
            Body::Exit(task) => self.exit(task.pid, task.tid),
            Body::Mmap(ref mmap) if mmap.pid == u32::MAX => self.kernel.map(mmap),
            Body::Mmap(ref mmap) => self.map(mmap, features),
            Body::KernelSymbol(ref symbol) => self.kernel.update(symbol),
            _ => {}
        }
    }

    /// The sample, with the frames in its copy of the stack, if it has one, at the end of its chain.
    #[inline]
    pub fn unwound<'a>(
        &mut self,
        sample: &Sample<'a>,
        metadata: &Metadata,
        chain: &'a mut Vec<u8>,
    ) -> Sample<'a> {
        let attr = &metadata.events()[sample.event].attr;
        let state = (attr.sample_stack_user != 0).then(|| sample.user_state(attr)).flatten();
        let has_own = || sample.callchain.frames(sample.mode).any(|(mode, _)| mode == Mode::User);
        let state = state.filter(|_| !has_own());
        let Some((state, arch)) = state.and_then(|it| Some((it, arch_of(&metadata.features)?)))
        else {
            return *sample;
        };
        let values = state.registers.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        let registers = Registers::from_perf(arch, attr.sample_regs_user, values);
        let snapshot = Snapshot {
            registers,
            stack: if state.is_64_bit { state.stack } else { &[] },
            chain: &[],
        };
        let limit = Some(attr.sample_max_stack.into()).filter(|it| *it != 0).unwrap_or(MOST_FRAMES);
        let stack = self.spaces.unwind(sample.origin.pid, &snapshot, limit);
        self.cut_stacks += u64::from(!stack.is_complete);
        chain.clear();
        sample.callchain.append_to(chain);
        // As in perf, a caller's address is one inside its call.
        let words = [Callchain::USER].into_iter().chain(stack.frames.iter().map(|it| it.place()));
        chain.extend(words.flat_map(u64::to_le_bytes));
        Sample { callchain: Callchain::new(chain), ..*sample }
    }

    fn name(&mut self, pid: u32, tid: u32, comm: Vec<u8>) {
        if !self.threads.insert(tid, ThreadName { comm, alive: true }).is_some_and(|old| old.alive)
        {
            *self.population.entry(pid).or_default() += 1;
        }
    }

    /// The name stays, for the samples of a thread's last moments.
    fn exit(&mut self, pid: u32, tid: u32) {
        if self.threads.get_mut(&tid).is_some_and(|thread| std::mem::take(&mut thread.alive))
            && let Some(count) = self.population.get_mut(&pid)
        {
            *count -= 1;
            if *count == 0 {
                self.population.remove(&pid);
                self.spaces.clear(pid);
            }
        }
    }

    fn map(&mut self, mmap: &Mmap<'_>, features: &Features) {
        let saved = features.build_ids.iter().find(|file| file.path == mmap.path);
        let identity = match (mmap.identity, saved) {
            (FileIdentity::BuildId(id), _) => Identity::BuildId(id.into()),
            (_, Some(file)) => Identity::BuildId(file.id.clone()),
            (FileIdentity::Inode { major, minor, inode, generation }, None) => {
                Identity::Inode { major, minor, inode, generation }
            }
            (FileIdentity::Unknown, None) if self.has_symfs => Identity::Unknown,
            (FileIdentity::Unknown, None) => NO_FILE,
        };
        let mapping = Mapping {
            start: mmap.start,
            end: mmap.start.saturating_add(mmap.size),
            offset: mmap.offset,
            executable: mmap.executable,
            path: OsStr::from_bytes(mmap.path).into(),
            identity,
        };
        self.spaces.map(mmap.pid, self.files.open(mmap.pid, mapping));
    }

    /// Why some addresses have no names, where the user can mend that.
    pub fn warnings(&self) -> Vec<String> {
        let warning = |path: &std::path::PathBuf| {
            format!(
                "{} is another user's, so its names are not used; if you trust it, chown it, \
                 or copy it below --symfs",
                path.display()
            )
        };
        let cut = (self.cut_stacks > 0).then(|| {
            format!(
                "stacks that end early, beyond their copy or in code that is not here: {}",
                self.cut_stacks
            )
        });
        self.files.refused_perf_maps().iter().map(warning).chain(cut).collect()
    }

    /// The name of a thread that [`update`](Self::update) has seen: any bytes.
    #[inline]
    pub fn comm(&self, origin: &Origin) -> &[u8] {
        self.threads.get(&origin.tid).map_or(&[], |thread| &thread.comm)
    }

    pub fn locate<T>(
        &self,
        pid: u32,
        (mode, address): (Mode, u64),
        features: &Features,
        then: impl FnOnce(ResolvedAddress<'_>) -> T,
    ) -> T {
        if mode == Mode::Kernel {
            return then(self.kernel.locate(address, features));
        }
        let location = (mode == Mode::User).then(|| self.spaces.locate(pid, address)).flatten();
        then(match &location {
            None => ResolvedAddress { object: None, symbol: None, offset: address },
            Some(location) => ResolvedAddress {
                object: Some(location.mapping.path.as_os_str().as_bytes()),
                symbol: location.symbol().map(|symbol| (symbol.name, symbol.offset)),
                offset: location.offset,
            },
        })
    }
}

fn nameless(tid: u32) -> Vec<u8> {
    if tid == 0 { "swapper".into() } else { format!(":{}", tid as i32).into() }
}
