//! What each system call is to the study.

use sysbeam_abi::{Abi, Call, FileSource, Flow, Format, Type};
use sysbeam_decode::Invocation;

/// Beyond the number of any call that has a name.
const NUMBERS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It reads or writes.
    Transfer,
    Open,
    /// It makes the file of its last path.
    Create,
    Remove,
    Rename,
    Exec,
    /// It only asks about a path.
    Probe,
    /// Any other call with a path.
    Alter,
    Close,
    CloseRange,
    /// It makes two descriptors.
    Pair,
    Sync,
    Connect,
    Bind,
    Listen,
    Accept,
    SocketOption,
    /// It waits for descriptors that its arguments name.
    Poll,
    /// It waits for whatever comes: events, signals, messages.
    Idle,
    Futex,
    Sleep,
    Yield,
    ChildWait,
    Fork,
    /// `flock` and `fcntl`.
    Control,
    ExitGroup,
    Other,
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub kind: Kind,
    /// The registers with the descriptors that it works on, and which way data goes through each.
    pub files: [Option<(usize, Option<Flow>)>; 2],
    pub may_return_descriptor: bool,
}

/// The name without what tells an operation's variants apart, so `IORING_OP_OPENAT` is `openat`.
fn plain_name(call: &Call) -> String {
    let name = call.name.trim_start_matches("IORING_OP_");
    name.trim_end_matches("_time64").trim_end_matches("64").to_ascii_lowercase()
}

fn kind_of(call: &Call) -> Kind {
    let mut is_path = |ty: &Type| matches!(ty, Type::String { is_path: true, .. });
    let has_path = call.arguments.shown_fields().any(|field| field.ty.contains(&mut is_path));
    match plain_name(call).as_str() {
        "open" | "openat" | "openat2" | "creat" => Kind::Open,
        "mkdir" | "mkdirat" | "mknod" | "mknodat" => Kind::Create,
        "link" | "linkat" | "symlink" | "symlinkat" => Kind::Create,
        "unlink" | "unlinkat" | "rmdir" => Kind::Remove,
        "rename" | "renameat" | "renameat2" => Kind::Rename,
        "close" => Kind::Close,
        "close_range" => Kind::CloseRange,
        "pipe" | "pipe2" | "socketpair" => Kind::Pair,
        "fsync" | "fdatasync" => Kind::Sync,
        "connect" => Kind::Connect,
        "bind" => Kind::Bind,
        "listen" => Kind::Listen,
        "accept" | "accept4" => Kind::Accept,
        "getsockopt" => Kind::SocketOption,
        "poll" | "ppoll" | "select" | "_newselect" | "pselect6" => Kind::Poll,
        "epoll_wait" | "epoll_pwait" | "epoll_pwait2" | "io_uring_enter" | "io_getevents" => {
            Kind::Idle
        }
        "pause" | "rt_sigsuspend" | "sigsuspend" | "rt_sigtimedwait" | "io_pgetevents" => {
            Kind::Idle
        }
        "msgrcv" | "semop" | "semtimedop" | "mq_timedreceive" | "restart_syscall" | "syslog" => {
            Kind::Idle
        }
        "futex" | "futex_wait" | "futex_waitv" => Kind::Futex,
        "nanosleep" | "clock_nanosleep" => Kind::Sleep,
        "sched_yield" => Kind::Yield,
        "wait4" | "waitpid" | "waitid" => Kind::ChildWait,
        "flock" | "fcntl" => Kind::Control,
        "exit_group" => Kind::ExitGroup,
        // Their results count messages and entries, not the bytes of a file.
        "sendmmsg" | "recvmmsg" => Kind::Transfer,
        "getdents" => Kind::Other,
        _ if call.executes => Kind::Exec,
        _ if call.forks => Kind::Fork,
        _ if call.flows()[0].is_some() => Kind::Transfer,
        name if has_path => {
            let asks = ["stat", "access", "readlink", "getxattr", "listxattr"];
            if asks.iter().any(|part| name.contains(part)) { Kind::Probe } else { Kind::Alter }
        }
        _ => Kind::Other,
    }
}

fn shape_of(call: &Call) -> Shape {
    let file = |index: usize| match call.files()[index]? {
        FileSource::Register(register) => Some((register, call.traffic.flows[index])),
        FileSource::Result => None,
    };
    let mut is_descriptor = |ty: &Type| matches!(ty, Type::Int(_, Format::Descriptor));
    let may_return_descriptor = call.result.contains(&mut is_descriptor);
    Shape { kind: kind_of(call), files: [file(0), file(1)], may_return_descriptor }
}

/// The calls that have been seen.
pub struct Kinds {
    shapes: Vec<Option<Shape>>,
    /// One of each, by its ABI, its number in the kernel and its description.
    pub seen: Vec<(Abi, i32, &'static Call)>,
}

impl Default for Kinds {
    fn default() -> Kinds {
        Kinds { shapes: vec![None; Abi::ALL.len() * NUMBERS], seen: Vec::new() }
    }
}

impl Kinds {
    #[inline]
    pub fn of(&mut self, call: &Invocation) -> Shape {
        let index = call.abi as usize * NUMBERS + (call.number as usize).min(NUMBERS - 1);
        *self.shapes[index].get_or_insert_with(|| {
            self.seen.push((call.abi, call.kernel_number(), call.call));
            shape_of(call.call)
        })
    }
}

impl Kind {
    pub fn has_path(self) -> bool {
        use Kind::*;
        matches!(self, Open | Create | Remove | Rename | Exec | Probe | Alter)
    }
}

/// Whether it is a call that waits for a lock on a file.
pub fn locks_file(call: &Invocation) -> bool {
    /// What 32-bit programs pass for `F_SETLKW`.
    const F_SETLKW64: i32 = 14;
    let waits =
        matches!(call.registers[1] as i32, libc::F_SETLKW | libc::F_OFD_SETLKW | F_SETLKW64);
    call.call.name == "flock" || call.call.name.starts_with("fcntl") && waits
}
