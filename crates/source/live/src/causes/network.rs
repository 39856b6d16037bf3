//! Why a call on a TCP socket was slow or failed.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};
use sysbeam_bpf::causes::evidence::{EVIDENCE_TCP, TcpEvidence};
use sysbeam_decode::{Invocation, Outcome};
use sysbeam_stream::Cause;
use sysbeam_stream::layout::{CAUSE_NETWORK, PAYLOAD_TCP, TcpHealth};
use zerocopy::{FromBytes, IntoBytes};

use super::case::{Case, Finder, Findings};
use super::survey::{Deadline, Survey};
use super::transfer::{Direction, direction, first_descriptor, first_link, socket_inode};

const ESTABLISHED: u32 = 1;
const SYN_SENT: u32 = 2;
const CLOSE: u32 = 7;
const CLOSE_WAIT: u32 = 8;

const WINDOW_IS_FULL: &str = "the peer's receive window is full";
const IS_RESENDING: &str = "data is being retransmitted, since the peer has not acknowledged it";
const IS_UNANSWERED: &str = "the peer has not answered the connect yet";

/// Bounds the memory for programs that never ask how their connects end.
const MOST_CONNECTS: usize = 1 << 16;

#[derive(Default)]
pub struct NetworkFinder {
    /// The inodes of sockets whose connect has returned `EINPROGRESS`.
    connecting: FxHashSet<u64>,
    /// A network namespace, and by inode what holds up its sockets.
    troubles: Survey<(PathBuf, FxHashMap<u64, &'static str>)>,
}

/// The answer, if the call is a `getsockopt` for `SO_ERROR`.
pub fn fetched_error(call: &Invocation) -> Option<i32> {
    let [_, level, option, value, ..] = call.registers;
    let asks = (level as i32, option as i32) == (libc::SOL_SOCKET, libc::SO_ERROR)
        && call.call.name == "getsockopt"
        && call.outcome == Outcome::Returned(0);
    i32::read_from_bytes(asks.then(|| call.at_exit.read(value, 4))?).ok()
}

fn is_connect(call: &Invocation) -> bool {
    call.call.name == "connect" && call.call.inner.is_none()
}

fn probable(text: &str) -> Option<Cause> {
    Some(Cause::probable(CAUSE_NETWORK, text))
}

/// What an error of a TCP socket says about its connection.
fn of_error(error: i32, tcp: Option<&TcpEvidence>) -> Option<Cause> {
    let closed = tcp.filter(|tcp| tcp.state == CLOSE);
    let was_never_answered = closed.is_some_and(|it| it.received == 0 && it.health.rtt_us == 0);
    let has_lost_data =
        closed.is_some_and(|it| it.health.rtt_us > 0 && it.acknowledged != it.written);
    probable(match error {
        libc::ECONNREFUSED => {
            "the connect was refused: nothing listens there, or a firewall rejects it"
        }
        libc::ETIMEDOUT if was_never_answered => "the connect got no answer",
        libc::EHOSTUNREACH | libc::ENETUNREACH if was_never_answered => {
            "the connect found no way to the peer"
        }
        libc::ECONNRESET => "the connection was reset",
        // After the program's own shutdown, all that it wrote is acknowledged.
        libc::EPIPE if has_lost_data => "the connection has ended in a reset or a timeout",
        _ => return None,
    })
}

/// What holds up a connection, as the call ends.
fn of_state(tcp: &TcpEvidence, direction: Direction) -> Option<Cause> {
    let unsent = tcp.written.wrapping_sub(tcp.sent);
    let room = tcp.health.send_window.saturating_sub(tcp.sent.wrapping_sub(tcp.acknowledged));
    match tcp.state {
        SYN_SENT => probable(IS_UNANSWERED),
        ESTABLISHED | CLOSE_WAIT
            if direction == Direction::Out && room < unsent.min(tcp.segment_size) =>
        {
            probable(WINDOW_IS_FULL)
        }
        ESTABLISHED | CLOSE_WAIT if tcp.resent_in_flight > 0 => probable(IS_RESENDING),
        _ => None,
    }
}

/// A socket's inode and what holds it up, from its row in `/proc/net/tcp`.
fn trouble_in(row: &str) -> Option<(u64, &'static str)> {
    const RETRANSMIT_TIMER: &str = "01";
    const WINDOW_PROBE_TIMER: &str = "04";
    let [_, _, _, state, _, timer, timeouts, _, _, inode, ..] =
        Vec::from_iter(row.split_whitespace())[..]
    else {
        return None;
    };
    let trouble = match (u32::from_str_radix(state, 16).ok()?, timer.split(':').next()?) {
        (SYN_SENT, _) => IS_UNANSWERED,
        (_, WINDOW_PROBE_TIMER) => WINDOW_IS_FULL,
        (_, RETRANSMIT_TIMER) if timeouts != "00000000" => IS_RESENDING,
        _ => return None,
    };
    Some((inode.parse().ok()?, trouble))
}

fn all_troubles(tid: u32, deadline: Deadline) -> Option<FxHashMap<u64, &'static str>> {
    let mut troubles = FxHashMap::default();
    for file in
        ["tcp", "tcp6"].iter().flat_map(|name| File::open(format!("/proc/{tid}/net/{name}")))
    {
        for row in BufReader::new(file).lines().map_while(Result::ok) {
            deadline.check()?;
            troubles.extend(trouble_in(&row));
        }
    }
    Some(troubles)
}

impl NetworkFinder {
    /// How far a connect that did not block has come.
    fn progress(&mut self, inode: u64, tcp: &TcpEvidence) -> Option<Cause> {
        match tcp.state {
            ESTABLISHED | CLOSE_WAIT => self
                .connecting
                .remove(&inode)
                .then(|| Cause::certain(CAUSE_NETWORK, "the connect has succeeded")),
            SYN_SENT => Some(Cause::certain(CAUSE_NETWORK, IS_UNANSWERED)),
            _ => of_error(tcp.error as i32, Some(tcp)),
        }
    }

    fn trouble(&mut self, call: &Invocation) -> Option<Cause> {
        let direction = if is_connect(call) { Direction::Out } else { direction(call)? };
        let (tid, inode) = (call.task.tid, socket_inode(&first_link(call)?)?);
        if is_tcp(call) == Some(false) {
            return None;
        }
        let namespace = fs::read_link(format!("/proc/{tid}/ns/net")).ok()?;
        let take = |deadline| Some((namespace.clone(), all_troubles(tid, deadline)?));
        let is_ours = self.troubles.since(call.entered, take)?.0 == namespace;
        let (_, troubles) =
            self.troubles.since(if is_ours { call.entered } else { u64::MAX }, take)?;
        let trouble = *troubles.get(&inode)?;
        probable(trouble).filter(|_| trouble != WINDOW_IS_FULL || direction == Direction::Out)
    }
}

/// None if the call's descriptor was not named.
fn is_tcp(call: &Invocation) -> Option<bool> {
    let socket = &call.at_entry.descriptor(first_descriptor(call))?.socket;
    Some(socket.as_ref().is_some_and(|it| it.protocol.starts_with("TCP")))
}

/// For a read that began before the trace, only the socket knows what came before it.
fn health_at_attach(call: &Invocation) -> Option<TcpHealth> {
    if call.entry_was_seen() || direction(call)? != Direction::In || !is_tcp(call)? {
        return None;
    }
    let socket = call.at_entry.descriptor(first_descriptor(call))?.socket.as_ref()?;
    crate::sock_diag::tcp_health(call.task.tid, socket.ends()?)
}

impl Finder for NetworkFinder {
    fn at_exit(&mut self, case: &Case, findings: &mut Findings) {
        let call = case.call;
        let tcp = case.evidence.read::<TcpEvidence>(EVIDENCE_TCP);
        if tcp.is_none() && is_tcp(call) != Some(true) || call.tampered.result {
            return;
        }
        let (fetched, direction) = (fetched_error(call), direction(call));
        if fetched.is_none() && direction.is_none() && !is_connect(call) {
            return;
        }
        let error = match call.outcome {
            Outcome::Failed(error) => error as i32,
            _ => fetched.unwrap_or(0),
        };
        let has_slept = case.evidence.waits().is_some_and(|it| it.sleep > 0);
        // An event loop reads until there is nothing left, and that is no failure.
        if !has_slept && (direction, error) == (Some(Direction::In), libc::EAGAIN) {
            return;
        }
        findings.blame(|| of_error(error, tcp.as_ref()));
        let head = { case.evidence.0 }.find(|(head, _)| head.kind == EVIDENCE_TCP);
        let (Some(tcp), Some((head, _))) = (tcp, head) else { return };
        let has_begun = is_connect(call) && error == libc::EINPROGRESS;
        if has_begun {
            if self.connecting.len() >= MOST_CONNECTS {
                self.connecting.clear();
            }
            self.connecting.insert(head.key);
        }
        match direction {
            // That a connect is still under way is what its error says.
            None if has_begun && tcp.state != SYN_SENT => {
                findings.blame(|| self.progress(head.key, &tcp));
                self.connecting.insert(head.key);
            }
            None if fetched == Some(0) => findings.blame(|| self.progress(head.key, &tcp)),
            Some(direction) if error == libc::EAGAIN || error == 0 && has_slept => {
                findings.blame(|| of_state(&tcp, direction));
            }
            _ => {}
        }
        // Without a round trip there has been no connection, or the kernel has cleared its figures.
        if tcp.health.rtt_us > 0 && (has_slept || error != 0 || fetched.is_some()) {
            findings.add(PAYLOAD_TCP, 0, tcp.health.as_bytes());
        }
    }

    fn while_blocked(&mut self, case: &Case, findings: &mut Findings) {
        findings.blame(|| self.trouble(case.call));
        if let Some(health) = health_at_attach(case.call) {
            findings.add(PAYLOAD_TCP, 0, health.as_bytes());
        }
    }
}
