//! A system call and the groups that it belongs to.

use crate::{Field, Struct, Traffic, Type};

/// A class of calls that users select together, such as `%file`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group(u8);

const GROUP_NAMES: [&str; 16] = [
    "file", "desc", "process", "network", "signal", "ipc", "memory", "creds", "clock", "pure",
    "stat", "lstat", "fstat", "%stat", "statfs", "fstatfs",
];
/// `%%statfs`, which with `%%stat` stands for a call's whole family.
const ANY_STATFS: &str = "%statfs";

impl Group {
    /// Every group's name, without the leading `%`.
    pub fn names() -> impl Iterator<Item = &'static str> {
        GROUP_NAMES.into_iter().chain([ANY_STATFS])
    }

    /// The group that `%name` means.
    pub fn named(name: &str) -> Option<Group> {
        let name = if name == "net" { "network" } else { name };
        Self::names().position(|known| known == name).map(|index| Group(index as u8))
    }
}

/// The groups of one call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Groups(u32);

impl Groups {
    pub(crate) fn insert(&mut self, group: Group) {
        self.0 |= 1 << group.0;
    }

    /// Whether the call is in `group`.
    pub fn contains(self, group: Group) -> bool {
        self.0 & (1 << group.0) != 0
    }
}

/// The numbers that the table gives to the calls inside multiplexers start here. No kernel has them.
pub const FIRST_INNER_NUMBER: u32 = 896;
/// How many of those numbers each multiplexer has.
pub const INNER_CALLS: u32 = 32;

/// The numbers that the table gives to the requests of io_uring, by opcode. No kernel has them.
pub const REQUESTS: std::ops::Range<u32> = 768..FIRST_INNER_NUMBER;
/// What all opcodes without a name are called. The last of [`REQUESTS`] stands for the higher ones too.
pub const NAMELESS_REQUEST: &str = "IORING_OP_UNKNOWN";

/// How a call such as `socketcall` picks the call inside it.
#[derive(Clone, Copy, Debug)]
pub struct Multiplexing {
    /// The bits of the first argument that hold the key.
    pub mask: u64,
    /// The table's number for the key 0.
    pub first_number: u32,
}

/// What is special about a call inside a multiplexer.
#[derive(Clone, Copy, Debug)]
pub struct Inner {
    /// The multiplexer's number, which is the one that the kernel sees.
    pub outer_number: u32,
    /// The register that points to arguments in memory, and their size.
    pub reads: Option<(usize, u64)>,
}

/// One system call of one ABI.
#[derive(Debug)]
pub struct Call {
    /// The UAPI name, without `__NR_`.
    pub name: &'static str,
    pub number: u32,
    pub arguments: Struct,
    /// How a successful result is shown.
    pub result: &'static Type,
    /// What follows a result in brackets, such as `(Timeout)`.
    pub notes: Vec<Field>,
    pub groups: Groups,
    /// The result is never an error, whatever its value.
    pub never_fails: bool,
    /// The call creates a task, which starts by returning 0 from it.
    pub forks: bool,
    /// On success the call replaces the program.
    pub executes: bool,
    /// The call ends its thread.
    pub exits: bool,
    /// The call closes the descriptor that is its first argument.
    pub closes: bool,
    /// The call can rename its thread, or give it a seccomp filter.
    pub alters_thread: bool,
    /// The register with the socket address that it is given. The next has its length.
    pub socket_address: Option<u8>,
    pub traffic: Traffic,
    /// The call loads every register, its own number too, from a signal frame.
    pub restores_registers: bool,
    /// False if only the name is known, and six registers are shown.
    pub described: bool,
    pub multiplexes: Option<Multiplexing>,
    pub inner: Option<Inner>,
}

impl Call {
    /// Whether the kernel knows it by its number, unlike a request or a call inside a multiplexer.
    pub fn is_direct(&self) -> bool {
        self.inner.is_none() && !self.is_request()
    }

    /// Whether it is a request of io_uring.
    pub fn is_request(&self) -> bool {
        REQUESTS.contains(&self.number)
    }
}
