//! Shows a netlink socket's data as the messages of its protocol.

use super::Formatter;
use crate::walk::{Value, Walker};

pub(super) const ALL: &[(&str, Formatter)] = &[("netlink", messages)];

/// Each protocol that has a description of its own, and that description's type.
const PROTOCOLS: [(&str, &str); 5] = [
    ("NETLINK_ROUTE", "netlink_route_messages"),
    ("NETLINK_SOCK_DIAG", "netlink_diag_messages"),
    ("NETLINK_GENERIC", "netlink_generic_messages"),
    ("NETLINK_AUDIT", "netlink_audit_messages"),
    ("NETLINK_XFRM", "netlink_xfrm_messages"),
];

/// The data is captured as plain bytes, so plans need not know what messages look like.
fn messages(walker: &mut Walker, value: Value) {
    let (table, call) = (walker.call.abi.table(), walker.call.call);
    let socket = call.arguments.fields.first().and_then(|field| walker.number(field));
    let protocol = socket.and_then(|number| walker.descriptor(number)?.netlink_protocol());
    let name = PROTOCOLS
        .into_iter()
        .find(|(known, _)| table.constant(known) == protocol.map(u64::from))
        .map_or("netlink_other_messages", |(_, name)| name);
    match (table.type_named(name), walker.bytes(value)) {
        (Some(ty), Some((length, bytes))) if bytes.len() as u64 == length => {
            walker.show(value.within(length).cast(ty));
        }
        _ => walker.out.unreadable(value.address()),
    }
}

#[cfg(test)]
mod tests {
    use sysbeam_abi::Abi;

    #[test]
    fn every_protocol_is_described() {
        for table in Abi::ALL.map(Abi::table) {
            for (protocol, name) in super::PROTOCOLS {
                assert!(table.constant(protocol).is_some(), "{protocol}");
                assert!(table.type_named(name).is_some(), "{name}");
            }
            assert!(table.type_named("netlink_other_messages").is_some());
        }
    }
}
