//! What a descriptor stood for at the moment of a call.

use std::cell::RefCell;
use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use sysbeam_abi::Abi;
use sysbeam_stream::layout::{
    FILE_CUT, FILE_DELETED, FILE_PSEUDO, FILE_WHOLE, FileName, FileState, STATE_EVENTFD,
    STATE_PIDFD, STATE_SIGNALFD, STATE_TERMINAL_MASTER, SocketName,
};
use sysbeam_stream::until_nul;
use zerocopy::FromBytes;

/// An open file or socket.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Descriptor {
    /// The path as the traced process sees it, or a name such as `pipe:[123]`, as in `/proc`.
    /// A path that was too long begins with `...`.
    pub name: Vec<u8>,
    pub deleted: bool,
    pub inode: u64,
    pub mode: u16,
    /// The major and minor number of a special file.
    pub device: (u32, u32),
    pub socket: Option<Socket>,
    /// What it held, if it is of a special kind and the source was asked for that.
    pub state: Option<State>,
}

/// What a special descriptor holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Pidfd {
        pid: u32,
    },
    Eventfd {
        count: u64,
        id: u32,
        is_semaphore: bool,
    },
    /// With a bit for each signal that it takes.
    Signalfd {
        signals: u64,
    },
    /// Its other end is `/dev/pts/<number>`.
    TerminalMaster {
        number: u32,
    },
}

impl State {
    pub(crate) fn from_body(body: &[u8]) -> Option<State> {
        const SEMAPHORE: u16 = 1;
        let (FileState { value, id, flags, kind }, _) = FileState::read_from_prefix(body).ok()?;
        Some(match kind {
            STATE_PIDFD => State::Pidfd { pid: id },
            STATE_EVENTFD => {
                State::Eventfd { count: value, id, is_semaphore: flags & SEMAPHORE != 0 }
            }
            STATE_SIGNALFD => State::Signalfd { signals: !value },
            STATE_TERMINAL_MASTER => State::TerminalMaster { number: id },
            _ => return None,
        })
    }
}

/// A socket's endpoints.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Socket {
    /// Such as `TCP` or `UNIX-STREAM`.
    pub protocol: String,
    /// `127.0.0.1:1->127.0.0.1:2`, or inodes where there are no addresses.
    pub endpoints: String,
    /// Where a UNIX socket is bound; an abstract name begins with a NUL.
    pub path: Option<Vec<u8>>,
    /// The protocol's number, if it is a netlink socket.
    pub netlink_protocol: Option<u16>,
    /// The port of a netlink socket; 0 until it is bound or has sent something.
    pub netlink_port: u32,
}

impl Socket {
    /// A connected internet socket's own address, and its peer's.
    pub fn ends(&self) -> Option<(SocketAddr, SocketAddr)> {
        let (own, peer) = self.endpoints.split_once("->")?;
        own.parse().ok().zip(peer.parse().ok())
    }
}

/// These numbers are the same in every ABI.
fn is(value: impl Into<u64>, constant: &str) -> bool {
    Abi::HOST[0].table().constant(constant) == Some(value.into())
}

/// Names a file that is in no directory as its file system does for `/proc`.
fn pseudo_name(file: &FileName, component: &[u8]) -> (Vec<u8>, bool) {
    let with_inode = |kind: &[u8]| [kind, format!(":[{}]", file.inode).as_bytes()].concat();
    match file.magic {
        magic if is(magic, "PIPEFS_MAGIC") => (with_inode(b"pipe"), false),
        magic if is(magic, "SOCKFS_MAGIC") => (with_inode(b"socket"), false),
        magic if is(magic, "NSFS_MAGIC") => (with_inode(component), false),
        magic if is(magic, "PID_FS_MAGIC") => (b"anon_inode:[pidfd]".to_vec(), false),
        magic if is(magic, "ANON_INODE_FS_MAGIC") => ([b"anon_inode:", component].concat(), false),
        _ => ([b"/", component].concat(), true),
    }
}

fn path(components: &[u8], is_cut: bool) -> Vec<u8> {
    let mut path = Vec::with_capacity(components.len() + 4);
    path.extend_from_slice(if is_cut { b"..." } else { b"" });
    for component in components.rsplit(|&byte| byte == 0).filter(|component| !component.is_empty())
    {
        path.push(b'/');
        path.extend_from_slice(component);
    }
    if path.is_empty() { b"/".to_vec() } else { path }
}

fn endpoints(socket: &SocketName) -> String {
    let endpoint = |address: [u8; 16], port| match address {
        [a, b, c, d, ..] if is(socket.family, "AF_INET") => {
            SocketAddr::from((Ipv4Addr::new(a, b, c, d), port))
        }
        _ => SocketAddr::from((Ipv6Addr::from(address), port)),
    };
    let local = endpoint(socket.local_address, socket.local_port);
    let is_internet = is(socket.family, "AF_INET") || is(socket.family, "AF_INET6");
    let netlink =
        || Abi::HOST[0].table().set("netlink_protocol")?.name_of(socket.protocol.into(), u64::MAX);
    if is_internet && socket.remote_port != 0 {
        format!("{local}->{}", endpoint(socket.remote_address, socket.remote_port))
    } else if is_internet && socket.local_port != 0 {
        local.to_string()
    } else if socket.peer_inode != 0 {
        format!("{}->{}", socket.inode, socket.peer_inode)
    } else if let Some(name) = (socket.netlink_port != 0).then(netlink).flatten() {
        format!("{}:{}", name.short, socket.netlink_port)
    } else {
        socket.inode.to_string()
    }
}

impl Descriptor {
    pub(crate) fn from_file(body: &[u8]) -> Option<Descriptor> {
        let (file, text) = FileName::read_from_prefix(body).ok()?;
        let deleted = file.flags & FILE_DELETED != 0;
        let (name, deleted) = match file.flags {
            flags if flags & FILE_WHOLE != 0 => (text.to_vec(), deleted),
            flags if flags & FILE_PSEUDO != 0 => pseudo_name(&file, until_nul(text)),
            flags => (path(text, flags & FILE_CUT != 0), deleted),
        };
        let device = (file.device >> 20, file.device & 0xfffff);
        Some(Descriptor {
            name,
            deleted,
            inode: file.inode,
            mode: file.mode,
            device,
            ..Descriptor::default()
        })
    }

    /// A server has more sockets than a thread remembers names of, so the same ones come again and
    /// again. Formatting their addresses anew would take longer than the rest of a line.
    pub(crate) fn of_known_socket(body: &[u8]) -> Option<Arc<Descriptor>> {
        const SLOTS: usize = 4096;
        type Known = Option<(Box<[u8]>, Arc<Descriptor>)>;
        thread_local!(static KNOWN: RefCell<Vec<Known>> = RefCell::new(vec![None; SLOTS]));
        let inode = SocketName::read_from_prefix(body).ok()?.0.inode;
        KNOWN.with_borrow_mut(|known| match &mut known[inode as usize % SLOTS] {
            Some((bytes, descriptor)) if **bytes == *body => Some(descriptor.clone()),
            slot => {
                Some(slot.insert((body.into(), Descriptor::from_socket(body)?.into())).1.clone())
            }
        })
    }

    pub(crate) fn from_socket(body: &[u8]) -> Option<Descriptor> {
        let (socket, path) = SocketName::read_from_prefix(body).ok()?;
        let protocol =
            until_nul(&socket.protocol_name).iter().filter(|byte| byte.is_ascii_graphic());
        let path =
            path.first().map(|&first| if first == 0 { path } else { until_nul(path) }.to_vec());
        Some(Descriptor {
            name: format!("socket:[{}]", socket.inode).into_bytes(),
            inode: socket.inode,
            socket: Some(Socket {
                protocol: protocol.map(|&byte| char::from(byte)).collect(),
                endpoints: endpoints(&socket),
                path,
                netlink_protocol: is(socket.family, "AF_NETLINK").then_some(socket.protocol),
                netlink_port: socket.netlink_port,
            }),
            ..Descriptor::default()
        })
    }

    /// The major number of a character device.
    pub(crate) fn character_major(&self) -> Option<u32> {
        const FILE_TYPE: u16 = 0o170_000;
        is(self.mode & FILE_TYPE, "S_IFCHR").then_some(self.device.0)
    }

    /// Appends the most telling name, unescaped: a file's path, or a socket's endpoints.
    pub fn write_label(&self, out: &mut Vec<u8>) {
        let Some(socket) = &self.socket else {
            out.extend_from_slice(&self.name);
            return out.extend_from_slice(if self.deleted { b" (deleted)" } else { b"" });
        };
        let _ = write!(out, "{}:[{}", socket.protocol, socket.endpoints);
        match socket.path.as_deref() {
            Some([0, name @ ..]) => out.extend([b",@", name].into_iter().flatten()),
            Some(path) => out.extend([b",", path].into_iter().flatten()),
            None => {}
        }
        out.push(b']');
    }
}
