//! What the kernel tells of other processes' sockets.

use std::fs::File;
use std::net::{IpAddr, SocketAddr};

use rustix::net::netlink::SOCK_DIAG;
use sysbeam_host::netlink::{self, attribute, word};
use sysbeam_stream::layout::{TCP_HAS_SENT_LAST, TcpHealth};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const NO_COOKIE: [u32; 2] = [u32::MAX; 2];
/// Milliseconds, by RFC 9293. A later one answers a keepalive, which comes after a second at the soonest.
const LONGEST_DELAY_OF_ACK: u32 = 500;

fn open() -> Option<File> {
    netlink::open(Some(SOCK_DIAG)).ok()
}

/// The inode at the other end of a UNIX socket.
pub fn unix_peer(inode: u64) -> Option<u32> {
    const UDIAG_SHOW_PEER: u32 = 4;
    const UNIX_DIAG_PEER: u16 = 2;
    const UNIX_DIAG_MSG_SIZE: usize = 16;
    let request = [libc::AF_UNIX as u32, u32::MAX, inode.try_into().ok()?, UDIAG_SHOW_PEER];
    let answer =
        netlink::get(&mut open()?, SOCK_DIAG_BY_FAMILY, &[&request[..], &NO_COOKIE].concat())?;
    word(attribute(answer.get(UNIX_DIAG_MSG_SIZE..)?, UNIX_DIAG_PEER)?)
}

fn words_of(address: IpAddr) -> [u32; 4] {
    match address {
        IpAddr::V4(address) => [u32::from_ne_bytes(address.octets()), 0, 0, 0],
        IpAddr::V6(address) => zerocopy::transmute!(address.octets()),
    }
}

/// Reads a `struct tcp_info`, by its fields' offsets.
fn health_in(info: &[u8]) -> Option<TcpHealth> {
    let at = |offset| word(info.get(offset..)?);
    let (since_sent, since_received, since_ack) = (at(44)?, at(52)?, at(56)?);
    let (segments_in, segments_out) = (at(152)?, at(156)?);
    // The ages go by ticks. Within one, a delayed acknowledgement shows that no answer brought it.
    let is_acknowledged_late =
        (1..=LONGEST_DELAY_OF_ACK).contains(&since_received.saturating_sub(since_ack));
    let is_later =
        since_sent < since_received || since_sent == since_received && is_acknowledged_late;
    let has_sent_last = segments_out > 0 && (segments_in == 0 || is_later);
    let flags = if has_sent_last { TCP_HAS_SENT_LAST } else { 0 };
    Some(TcpHealth { rtt_us: at(68)?, retransmits: at(100)?, send_window: at(228)?, flags })
}

/// Of the connection with these ends, its own first, that a thread has.
pub fn tcp_health(tid: u32, (own, peer): (SocketAddr, SocketAddr)) -> Option<TcpHealth> {
    const INET_DIAG_INFO: u16 = 2;
    const INET_DIAG_MSG_SIZE: usize = 72;
    let family = if own.is_ipv4() { libc::AF_INET } else { libc::AF_INET6 } as u32;
    let what = family | (libc::IPPROTO_TCP as u32) << 8 | 1 << (INET_DIAG_INFO - 1) << 16;
    let ports = u32::from(own.port().to_be()) | u32::from(peer.port().to_be()) << 16;
    let [own, peer] = [own.ip(), peer.ip()].map(words_of);
    let request = [&[what, u32::MAX, ports][..], &own, &peer, &[0], &NO_COOKIE].concat();
    let answer = netlink::get(
        &mut netlink::open_beside(tid, Some(SOCK_DIAG)).ok()?,
        SOCK_DIAG_BY_FAMILY,
        &request,
    )?;
    let (message, attributes) = answer.split_at_checked(INET_DIAG_MSG_SIZE)?;
    // For want of the connection, the kernel answers for a listener at its address.
    health_in(attribute(attributes, INET_DIAG_INFO)?).filter(|_| word(&message[4..]) == Some(ports))
}

#[cfg(test)]
mod tests {
    use zerocopy::IntoBytes;

    use super::*;

    fn has_sent_last(since_sent: u32, since_received: u32, since_ack: u32) -> bool {
        let mut info = [1_u32; 58];
        [info[11], info[13], info[14]] = [since_sent, since_received, since_ack];
        health_in(info.as_bytes()).unwrap().flags == TCP_HAS_SENT_LAST
    }

    #[test]
    fn within_one_tick_only_a_delayed_acknowledgement_shows_who_sent_last() {
        assert!(has_sent_last(100, 200, 100) && !has_sent_last(200, 100, 100));
        assert!(has_sent_last(25_000, 25_000, 24_960));
        assert!(!has_sent_last(25_000, 25_000, 25_000));
        assert!(!has_sent_last(25_000, 25_000, 10_000), "that was a keepalive's");
    }
}
