//! The other ends of sockets.

use std::net::{IpAddr, SocketAddr};

use rustc_hash::FxHashMap;
use sysbeam_decode::{Invocation, Socket};
use sysbeam_text::harmless;

use super::Study;
use super::files::argument;

const MOST_PEERS: usize = 50_000;
/// Linux gives the ports from here on to sockets that ask for none, unless it is told otherwise.
pub const FIRST_EPHEMERAL_PORT: u16 = 32768;

pub type PeerId = usize;

/// Who has opened a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Out,
    In,
    /// That was before the trace, and the ports do not tell.
    Unknown,
}

/// For incoming connections it is the local address, which stands for all the clients.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// `TCP`, `UDP` or `UNIX`, or empty if that is not known.
    pub protocol: &'static str,
    pub place: String,
    pub port: Option<u16>,
}

pub struct Peer {
    pub address: Address,
    pub direction: Direction,
    pub connections: u64,
    /// Those of which no call has shown whether they came about.
    pub unconfirmed: u64,
    pub failures: u64,
    pub last_error: Option<i32>,
    pub sent: u64,
    pub received: u64,
    /// From each request to the first byte of its answer.
    pub answer_time: u64,
    pub longest_answer: u64,
    /// When it was first and last known to be reached.
    pub reached: Option<(u64, u64)>,
}

#[derive(Default)]
pub struct Peers {
    pub all: Vec<Peer>,
    ids: FxHashMap<(Address, Direction), PeerId>,
    /// The ports on which traced processes accept connections.
    pub served_ports: Vec<u16>,
}

impl std::fmt::Display for Address {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.place)
    }
}

fn protocol_of(socket: Option<&Socket>) -> &'static str {
    let name = socket.map_or("", |socket| &socket.protocol);
    ["TCP", "UDP", "UNIX"].into_iter().find(|known| name.starts_with(known)).unwrap_or_default()
}

impl Address {
    fn internet(protocol: &'static str, address: SocketAddr) -> Address {
        let address = SocketAddr::new(address.ip().to_canonical(), address.port());
        Address { protocol, place: address.to_string(), port: Some(address.port()) }
    }

    fn local(path: &[u8]) -> Address {
        let place = match path {
            [0, name @ ..] => format!("@{}", harmless(sysbeam_stream::until_nul(name))),
            path => harmless(sysbeam_stream::until_nul(path)),
        };
        Address { protocol: "UNIX", place, port: None }
    }

    /// The one that a call such as `connect` is given.
    pub fn given_to(call: &Invocation, socket: Option<&Socket>) -> Option<Address> {
        let (at, length) = match (call.call.inner, call.call.socket_address.map(usize::from)) {
            (Some(_), Some(1)) => call.leading_arguments().map(|[_, at, length]| (at, length))?,
            (None, Some(register)) => {
                (call.registers[register], *call.registers.get(register + 1)?)
            }
            _ if call.call.is_request() => (argument(call, "addr")?, argument(call, "addrlen")?),
            _ => return None,
        };
        let (family, rest) =
            call.at_entry.read(at, u64::from(length as u32)).split_first_chunk()?;
        let host = match u16::from_le_bytes(*family).into() {
            libc::AF_UNIX => return Some(Address::local(rest)),
            libc::AF_INET => IpAddr::from(*rest.get(2..)?.first_chunk::<4>()?),
            libc::AF_INET6 => IpAddr::from(*rest.get(6..)?.first_chunk::<16>()?),
            _ => return None,
        };
        let port = u16::from_be_bytes(*rest.first_chunk()?);
        Some(Address::internet(protocol_of(socket), SocketAddr::new(host, port)))
    }
}

/// A socket's ends, with an IPv4 address as such also if the socket is of IPv6.
pub fn ends_of(socket: &Socket) -> Option<(SocketAddr, SocketAddr)> {
    let canonical = |it: SocketAddr| SocketAddr::new(it.ip().to_canonical(), it.port());
    socket.ends().map(|(own, peer)| (canonical(own), canonical(peer)))
}

impl Peer {
    pub fn title(&self) -> String {
        match self.direction {
            Direction::In => format!("a client of {}", self.address),
            Direction::Out | Direction::Unknown => self.address.to_string(),
        }
    }

    pub fn note_reached(&mut self, time: u64) {
        self.reached = Some((self.reached.map_or(time, |(first, _)| first), time));
    }
}

impl Study {
    pub(super) fn peer_at(&mut self, address: Address, direction: Direction) -> Option<PeerId> {
        let Peers { all, ids, .. } = &mut self.peers;
        let key = (address, direction);
        if let Some(&id) = ids.get(&key) {
            return Some(id);
        }
        if all.len() == MOST_PEERS {
            self.note_full("peers");
            return None;
        }
        all.push(Peer {
            address: key.0.clone(),
            direction,
            connections: 0,
            unconfirmed: 0,
            failures: 0,
            last_error: None,
            sent: 0,
            received: 0,
            answer_time: 0,
            longest_answer: 0,
            reached: None,
        });
        ids.insert(key, all.len() - 1);
        Some(all.len() - 1)
    }

    /// The peer of a socket whose `connect` was not seen.
    pub(super) fn peer_of(&mut self, socket: &Socket, is_accepted: bool) -> Option<PeerId> {
        let protocol = protocol_of(Some(socket));
        let Some((local, remote)) = ends_of(socket) else {
            // An accepted socket has its listener's path.
            let address = Address::local(socket.path.as_deref()?);
            return self.peer_at(address, Direction::In);
        };
        let served = &mut self.peers.served_ports;
        if is_accepted && !served.contains(&local.port()) {
            served.push(local.port());
        }
        let [is_ours_fixed, is_theirs_fixed] =
            [local, remote].map(|it| it.port() < FIRST_EPHEMERAL_PORT);
        let (address, direction) = match (is_ours_fixed, is_theirs_fixed) {
            _ if served.contains(&local.port()) => (local, Direction::In),
            (true, false) => (local, Direction::In),
            (false, true) => (remote, Direction::Out),
            _ => (remote, Direction::Unknown),
        };
        self.peer_at(Address::internet(protocol, address), direction)
    }
}
