//! Names network interfaces as a stopped thread's socket sees them.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;

use sysbeam_host::netlink;

use super::names::borrow_socket;
use super::requests::Tid;

/// A socket in the namespace that an index counts in.
pub struct Network(OwnedFd);

impl Network {
    /// That of a descriptor, or of the thread if it is no socket.
    pub fn of(process: u32, tid: Tid, descriptor: i32) -> Option<Network> {
        let link = format!("/proc/{}/fd/{descriptor}", tid.0);
        if fs::read_link(&link).is_ok_and(|name| name.to_string_lossy().starts_with("socket:")) {
            return borrow_socket(process, descriptor, fs::metadata(link).ok()?.ino()).map(Network);
        }
        netlink::open_beside(tid.0, None).ok().map(|socket| Network(socket.into()))
    }

    pub fn protocol(&self) -> Option<i32> {
        let protocol = rustix::net::sockopt::socket_protocol(&self.0).ok()?;
        Some(protocol.map_or(0, |it| it.as_raw().get() as i32))
    }

    pub fn name(&self, index: u32) -> Option<String> {
        rustix::net::netdevice::index_to_name(&self.0, index).ok()
    }
}

/// Every word of these messages that may be an index. Only the decoder knows which are.
pub fn possible_indexes(messages: &[u8]) -> Vec<u32> {
    let words = messages.as_chunks().0.iter().map(|word| u32::from_ne_bytes(*word));
    let mut indexes = Vec::from_iter(words.filter(|&word| word as i32 > 0));
    indexes.sort_unstable();
    indexes.dedup();
    indexes
}
