//! Asks the kernel over netlink.

use std::fs::{self, File};
use std::io::{self, Read, Write};

use nix::sched::{CloneFlags, setns};
use rustix::net::{AddressFamily, Protocol, SocketFlags, SocketType, socket_with};

const MESSAGE_HEADER: usize = 16;

/// Without a protocol, it is that of routes and links.
pub fn open(protocol: Option<Protocol>) -> io::Result<File> {
    Ok(socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, protocol)?.into())
}

/// The same in the network namespace of a thread.
pub fn open_beside(tid: u32, protocol: Option<Protocol>) -> io::Result<File> {
    let theirs = format!("/proc/{tid}/ns/net");
    if fs::read_link(&theirs)? == fs::read_link("/proc/thread-self/ns/net")? {
        return open(protocol);
    }
    // On a thread of its own, since there may be no way back.
    let visit = move || {
        setns(File::open(theirs)?, CloneFlags::CLONE_NEWNET)?;
        open(protocol)
    };
    std::thread::Builder::new().spawn(visit)?.join().unwrap_or(Err(io::ErrorKind::Other.into()))
}

pub fn word(bytes: &[u8]) -> Option<u32> {
    bytes.first_chunk().map(|bytes| u32::from_ne_bytes(*bytes))
}

pub fn half(bytes: &[u8], at: usize) -> Option<u16> {
    bytes.get(at..)?.first_chunk().map(|bytes| u16::from_ne_bytes(*bytes))
}

/// The value of the first attribute of this type.
pub fn attribute(mut rest: &[u8], kind: u16) -> Option<&[u8]> {
    loop {
        let size = usize::from(half(rest, 0)?);
        let body = rest.get(4..size)?;
        if half(rest, 2)? & libc::NLA_TYPE_MASK as u16 == kind {
            return Some(body);
        }
        rest = rest.get(size.next_multiple_of(4)..)?;
    }
}

/// The bodies of the answers to a dump request.
pub fn dump(socket: &mut File, kind: u16, words: &[u32]) -> io::Result<Vec<Vec<u8>>> {
    exchange(socket, kind, libc::NLM_F_DUMP, words)
}

/// The body of the answer to a request for one thing, unless there is no such thing.
pub fn get(socket: &mut File, kind: u16, words: &[u32]) -> Option<Vec<u8>> {
    exchange(socket, kind, libc::NLM_F_ACK, words).ok()?.pop()
}

fn exchange(socket: &mut File, kind: u16, flag: i32, words: &[u32]) -> io::Result<Vec<Vec<u8>>> {
    let mut request = ((MESSAGE_HEADER + 4 * words.len()) as u32).to_ne_bytes().to_vec();
    request.extend([kind, (libc::NLM_F_REQUEST | flag) as u16].map(u16::to_ne_bytes).concat());
    request.extend([0, 0].iter().chain(words).flat_map(|word| word.to_ne_bytes()));
    socket.write_all(&request)?;
    let (mut buffer, mut answers) = (vec![0; 64 << 10], Vec::new());
    loop {
        let size = socket.read(&mut buffer)?;
        let mut rest = &buffer[..size];
        while let Some(body) = word(rest).and_then(|size| rest.get(MESSAGE_HEADER..size as usize)) {
            if matches!(half(rest, 4).map(i32::from), Some(libc::NLMSG_DONE | libc::NLMSG_ERROR)) {
                return Ok(answers);
            }
            answers.push(body.to_vec());
            rest = rest.get(MESSAGE_HEADER + body.len().next_multiple_of(4)..).unwrap_or_default();
        }
    }
}
