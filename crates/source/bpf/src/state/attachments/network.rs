//! XDP programs and tc filters on the devices of this network namespace.

use std::fs::File;
use std::io::{self, Read, Write};

use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};

use super::{Found, unlinked};

// From <linux/if_link.h>, <linux/pkt_cls.h> and <linux/pkt_sched.h>.
const IFLA_XDP_PROGRAM_IDS: [u16; 3] = [5, 6, 7];
const TCA_BPF_ID: u16 = 11;
const CLSACT: [(u32, &str); 2] = [(0xffff_fff2, "tc_ingress"), (0xffff_fff3, "tc_egress")];
const MESSAGE_HEADER: usize = 16;
const IFINFOMSG: usize = 16;
const TCMSG: usize = 20;

fn word(bytes: &[u8]) -> Option<u32> {
    bytes.first_chunk().map(|bytes| u32::from_ne_bytes(*bytes))
}

fn half(bytes: &[u8], at: usize) -> Option<u16> {
    bytes.get(at..)?.first_chunk().map(|bytes| u16::from_ne_bytes(*bytes))
}

fn attribute(mut rest: &[u8], kind: u16) -> Option<&[u8]> {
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
fn dump(socket: &mut File, kind: u16, words: &[u32]) -> io::Result<Vec<Vec<u8>>> {
    let mut request = ((MESSAGE_HEADER + 4 * words.len()) as u32).to_ne_bytes().to_vec();
    request.extend(
        [kind, (libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16].map(u16::to_ne_bytes).concat(),
    );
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

pub(super) fn all() -> io::Result<Found> {
    let route = socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
    let (mut socket, mut found) = (File::from(route), Vec::new());
    for device in dump(&mut socket, libc::RTM_GETLINK, &[0; IFINFOMSG / 4])? {
        let Some((head, attributes)) = device.split_at_checked(IFINFOMSG) else { continue };
        let name = crate::state::text(attribute(attributes, libc::IFLA_IFNAME).unwrap_or_default());
        let xdp = attribute(attributes, libc::IFLA_XDP).unwrap_or_default();
        let ids = IFLA_XDP_PROGRAM_IDS.iter().filter_map(|kind| word(attribute(xdp, *kind)?));
        found.extend(ids.map(|id| unlinked(id, "xdp", name.clone())));
        for (parent, kind) in CLSACT {
            let index = word(&head[4..]).unwrap_or(0);
            let filters = dump(&mut socket, libc::RTM_GETTFILTER, &[0, index, 0, parent, 0])?;
            let program = |filter: &Vec<u8>| {
                let attributes = filter.get(TCMSG..)?;
                attribute(attributes, libc::TCA_KIND).filter(|kind| *kind == b"bpf\0")?;
                word(attribute(attribute(attributes, libc::TCA_OPTIONS)?, TCA_BPF_ID)?)
            };
            found.extend(
                filters.iter().filter_map(program).map(|id| unlinked(id, kind, name.clone())),
            );
        }
    }
    Ok(found)
}
