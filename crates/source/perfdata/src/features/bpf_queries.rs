//! The joint between what asks the kernel about BPF and what saves the answers.

use std::io;

use super::{Attachment, BpfMap, BpfProgram, Btf};

/// Asks a kernel about its BPF objects. A recorder is handed one, and so needs no libbpf itself.
pub trait BpfQueries: Sync {
    /// The ids of all programs on the machine.
    fn program_ids(&self) -> io::Result<Vec<u32>>;

    /// The ids of the programs to which a process has a descriptor or a link.
    fn programs_of(&self, pid: u32) -> Vec<u32>;

    /// A program, and the bytes of kernel memory that it takes. `NotFound` if it is gone.
    fn program(&self, id: u32) -> io::Result<(BpfProgram, u64)>;

    fn btf(&self, id: u32) -> io::Result<Btf>;

    fn map(&self, id: u32) -> io::Result<BpfMap>;

    /// Where these programs are attached, by id. `pids` are the processes that may hold them.
    fn attachments(&self, programs: &[&BpfProgram], pids: Option<&[u32]>)
    -> Vec<(u32, Attachment)>;
}
