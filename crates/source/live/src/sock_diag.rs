//! What the kernel tells of other processes' sockets.

use std::os::fd::AsRawFd;

use nix::sys::socket::{
    AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, socket,
};
use zerocopy::IntoBytes;

/// Asks sock_diag for the inode at the other end of a UNIX socket.
pub fn unix_peer(inode: u64) -> Option<u32> {
    const SOCK_DIAG_BY_FAMILY: u32 = 20;
    const UDIAG_SHOW_PEER: u32 = 4;
    /// The length and the type, UNIX_DIAG_PEER, of the one attribute that was asked for.
    const PEER_ATTRIBUTE: u32 = 8 | 2 << 16;
    let header = [40, SOCK_DIAG_BY_FAMILY | (libc::NLM_F_REQUEST as u32) << 16, 0, 0];
    let request = [
        libc::AF_UNIX as u32,
        u32::MAX,
        u32::try_from(inode).ok()?,
        UDIAG_SHOW_PEER,
        u32::MAX,
        u32::MAX,
    ];
    let diag = socket(
        AddressFamily::Netlink,
        SockType::Raw,
        SockFlag::SOCK_CLOEXEC,
        SockProtocol::NetlinkSockDiag,
    )
    .ok()?;
    send(diag.as_raw_fd(), &[header.as_bytes(), request.as_bytes()].concat(), MsgFlags::empty())
        .ok()?;
    let mut answer = [0_u32; 32];
    recv(diag.as_raw_fd(), answer.as_mut_bytes(), MsgFlags::MSG_DONTWAIT).ok()?;
    // After nlmsghdr and unix_diag_msg, of four words each.
    (answer[1] & 0xffff == SOCK_DIAG_BY_FAMILY && answer[8] == PEER_ATTRIBUTE).then_some(answer[9])
}
