//! XDP programs and tc filters on the devices of this network namespace.

use std::io;

use sysbeam_host::netlink::{self, attribute, dump, word};

use super::{Found, unlinked};

// From <linux/if_link.h>, <linux/pkt_cls.h> and <linux/pkt_sched.h>.
const IFLA_XDP_PROGRAM_IDS: [u16; 3] = [5, 6, 7];
const TCA_BPF_ID: u16 = 11;
const CLSACT: [(u32, &str); 2] = [(0xffff_fff2, "tc_ingress"), (0xffff_fff3, "tc_egress")];
const IFINFOMSG: usize = 16;
const TCMSG: usize = 20;

pub(super) fn all() -> io::Result<Found> {
    let (mut socket, mut found) = (netlink::open(None)?, Vec::new());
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
