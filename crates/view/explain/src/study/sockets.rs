//! Follows connections: how they begin, and whose turn it is on them.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use sysbeam_abi::Flow;
use sysbeam_decode::{Descriptor, Invocation, Socket};

use super::kinds::Kind;
use super::peers::{Address, Direction, PeerId, ends_of};
use super::{Step, Study, dns};

#[derive(Default)]
pub struct Connection {
    pub peer: Option<PeerId>,
    /// Its `connect` did not block, and nothing has shown yet how that went.
    pub is_connecting: bool,
    /// Since when a request has gone unanswered, whichever side has made it.
    pub asked: Option<u64>,
    pub has_peer_closed: bool,
    /// The name in the latest DNS query, and that call, until an answer comes.
    question: Option<(Vec<u8>, Invocation)>,
    is_name_known: bool,
    /// Its first datagram came in, as a server's does.
    hears_first: Option<bool>,
}

/// The same number for both ends of a TCP connection.
fn link_of(socket: &Socket) -> Option<u64> {
    let (local, remote) = ends_of(socket)?;
    Some(FxBuildHasher.hash_one((local.min(remote), local.max(remote))))
}

/// The answer, if the call is a `getsockopt` for `SO_ERROR`.
fn fetched_error(call: &Invocation) -> Option<i32> {
    let [_, level, option, value, ..] = call.registers;
    let asks = (level as i32, option as i32) == (libc::SOL_SOCKET, libc::SO_ERROR);
    Some(i32::from_le_bytes(call.at_exit.read(value, 4).try_into().ok().filter(|_| asks)?))
}

impl Study {
    fn connection(
        &mut self,
        step: Step,
        number: i32,
        descriptor: &Descriptor,
    ) -> Option<&mut Connection> {
        self.descriptors(step.process).used(number, descriptor)?.0.connection.as_deref_mut()
    }

    /// Takes the calls on sockets that move no data.
    pub(super) fn note_socket_call(&mut self, step: Step) -> Option<()> {
        let (call, kind) = (step.call, step.shape.kind);
        if matches!(kind, Kind::Listen | Kind::Accept) {
            self.processes[step.process].is_server = true;
        }
        if kind == Kind::Accept {
            let number = step.result()? as i32;
            let descriptor = call.at_exit.descriptor(number)?;
            let peer = self.peer_of(descriptor.socket.as_ref()?, true)?;
            self.peers.all[peer].connections += 1;
            self.connection(step, number, descriptor)?.peer = Some(peer);
        }
        if !matches!(kind, Kind::Connect | Kind::Bind | Kind::SocketOption) {
            return None;
        }
        let number = step.descriptor()?;
        let descriptor = call.at_entry.descriptor(number)?;
        let address = || Address::given_to(call, descriptor.socket.as_ref());
        match (kind, step.error()) {
            (Kind::Bind, Some(error)) => self.note_failed_bind(step, error, &address()?),
            (Kind::Bind, None)
                if address().is_some_and(|it| it.protocol == "TCP" || it.port > Some(0)) =>
            {
                self.processes[step.process].activity().troubles.note_bound();
            }
            (Kind::Connect, Some(libc::EALREADY | libc::EISCONN)) => {}
            (Kind::Connect, error) => {
                let peer = self.peer_at(address()?, Direction::Out)?;
                self.peers.all[peer].unconfirmed += 1;
                self.peers.all[peer].connections += 1;
                let connection = self.connection(step, number, descriptor)?;
                *connection =
                    Connection { peer: Some(peer), is_connecting: true, ..Connection::default() };
                let goes_on = matches!(error, Some(libc::EINPROGRESS | libc::EINTR | libc::EAGAIN));
                if !goes_on && (error.is_some() || step.result().is_some()) {
                    connection.is_connecting = false;
                    self.note_connect(step, peer, error);
                }
            }
            (Kind::SocketOption, None) => {
                let error = fetched_error(call)?;
                let connection = self.connection(step, number, descriptor)?;
                let peer = connection.peer.filter(|_| connection.is_connecting)?;
                connection.is_connecting = false;
                self.note_connect(step, peer, Some(error).filter(|error| *error != 0));
            }
            _ => {}
        }
        None
    }

    /// A connect has come to its end.
    fn note_connect(&mut self, step: Step, id: PeerId, error: Option<i32>) {
        let peer = &mut self.peers.all[id];
        peer.unconfirmed = peer.unconfirmed.saturating_sub(1);
        if let Some(error) = error {
            (peer.failures, peer.last_error) = (peer.failures + 1, Some(error));
            self.note_failed_connection(step, error, id, "connect to");
        } else if peer.address.protocol != "UDP" {
            peer.note_reached(step.call.ended);
            self.processes[step.process].activity().troubles.note_connected(&peer.address);
        }
        if let Some(facts) = &mut self.facts {
            facts.note_connect(
                &self.processes[step.process],
                step.call,
                &self.peers.all[id].address,
                error,
            );
        }
    }

    pub(super) fn note_traffic(
        &mut self,
        step: Step,
        number: i32,
        descriptor: &Descriptor,
        flow: Flow,
        bytes: u64,
    ) -> Option<()> {
        let (call, socket) = (step.call, descriptor.socket.as_ref()?);
        let connection = self.connection(step, number, descriptor)?;
        let known = connection.peer;
        let is_server = *connection.hears_first.get_or_insert(flow == Flow::Read);
        let is_sent_to = flow == Flow::Written && socket.protocol.starts_with("UDP");
        let id = match is_sent_to.then(|| Address::given_to(call, Some(socket))).flatten() {
            // A server's answers would make a peer of each client.
            Some(to) if is_server && to.port >= Some(super::peers::FIRST_EPHEMERAL_PORT) => {
                known.filter(|&id| self.peers.all[id].direction == Direction::In)?
            }
            Some(to) => self.peer_at(to, Direction::Out)?,
            None => known.or_else(|| self.peer_of(socket, false))?,
        };
        let error =
            step.error().filter(|it| !matches!(*it, libc::EAGAIN | libc::EINTR | libc::ENOTCONN));
        let peer = &mut self.peers.all[id];
        let total = if flow == Flow::Read { &mut peer.received } else { &mut peer.sent };
        *total = total.saturating_add(bytes);
        let (direction, is_stream) = (peer.direction, peer.address.protocol != "UDP");
        let is_dns =
            !is_stream && direction == Direction::Out && peer.address.port == Some(dns::PORT);

        let connection = self.connection(step, number, descriptor)?;
        connection.peer = Some(id);
        connection.has_peer_closed |= is_stream && flow == Flow::Read && step.result() == Some(0);
        let was_connecting =
            (bytes > 0 || error.is_some()) && std::mem::take(&mut connection.is_connecting);
        let asks = (direction == Direction::Out) == (flow == Flow::Written);
        let asked = match direction {
            Direction::Unknown => None,
            _ if bytes == 0 => None,
            // What follows the last part of a request is the wait for its answer.
            _ if asks => connection.asked.replace(call.ended).and(None),
            _ => connection.asked.take(),
        };
        if let Some(asked) = asked {
            let (peer, time) = (&mut self.peers.all[id], call.ended.saturating_sub(asked));
            peer.answer_time = peer.answer_time.saturating_add(time);
            peer.longest_answer = peer.longest_answer.max(time);
            self.note_answer(step, id, asked, || link_of(socket));
        }
        if was_connecting {
            self.note_connect(step, id, error);
        } else if let Some(error) = error {
            let peer = &mut self.peers.all[id];
            (peer.failures, peer.last_error) = (peer.failures + 1, Some(error));
            if !is_dns {
                let verb = if flow == Flow::Read { "read from" } else { "write to" };
                self.note_failed_connection(step, error, id, verb);
            }
        }
        is_dns.then(|| self.note_dns(step, number, descriptor, flow, error))?
    }

    fn note_dns(
        &mut self,
        step: Step,
        number: i32,
        descriptor: &Descriptor,
        flow: Flow,
        error: Option<i32>,
    ) -> Option<()> {
        let data = sysbeam_filter::data_of(step.call, &self.session);
        let message = data.first().map_or(&[][..], |(bytes, _)| bytes);
        let connection = self.connection(step, number, descriptor)?;
        if flow == Flow::Written
            && let Some(name) = dns::question(message)
        {
            connection.is_name_known &= connection.question.as_ref().is_none_or(|it| it.0 == name);
            connection.question = Some((name, step.call.clone()));
        }
        let peer = connection.peer?;
        let objection = match (error, flow, step.result()) {
            (Some(_), ..) => Some("cannot be reached"),
            (_, Flow::Read, Some(_)) => dns::objection(message),
            _ => return None,
        };
        // Both kinds of address are asked for at once, and one is enough.
        let (name, _) = connection.question.clone().filter(|_| !connection.is_name_known)?;
        connection.is_name_known = objection.is_none();
        connection.asked = None;
        match objection {
            Some(objection) => self.note_failed_lookup(step, &name, peer, objection),
            None => self.processes[step.process].activity().troubles.note_resolved(&name),
        }
        None
    }

    pub(super) fn note_end_of_connection(&mut self, step: Step, connection: &Connection) {
        let Some(peer) = connection.peer else { return };
        if let Some((name, call)) = &connection.question
            && connection.asked.is_some()
            && !connection.is_name_known
        {
            self.note_failed_lookup(Step { call, ..step }, name, peer, "did not answer");
        }
    }
}
