//! The names of generic netlink families. Their numbers hold in every namespace, and the kernel
//! gives one out again only after a thousand others, so asking after the call is soon enough.

use rustc_hash::FxHashMap;
use sysbeam_host::netlink::{self, attribute, half};
use sysbeam_stream::layout::{FamilyRecord, RECORD_FAMILY};
use sysbeam_stream::{RecordBuilder, header};

const GENERIC_HEADER: usize = 4;

/// Those that have been sent.
#[derive(Default)]
pub struct Families(FxHashMap<u16, Vec<u8>>);

impl Families {
    /// Records for those that are new. If the kernel does not answer, families stay numbers.
    pub fn news(&mut self, time: u64) -> Vec<u8> {
        let all = netlink::open(Some(rustix::net::netlink::GENERIC)).and_then(|mut socket| {
            netlink::dump(
                &mut socket,
                libc::GENL_ID_CTRL as u16,
                &[libc::CTRL_CMD_GETFAMILY as u32],
            )
        });
        let mut records = Vec::new();
        for family in all.unwrap_or_default() {
            let value = |kind| attribute(family.get(GENERIC_HEADER..)?, kind as u16);
            let number = value(libc::CTRL_ATTR_FAMILY_ID).and_then(|bytes| half(bytes, 0));
            if let (Some(number), Some(name)) = (number, value(libc::CTRL_ATTR_FAMILY_NAME))
                && self.0.insert(number, name.into()).as_deref() != Some(name)
            {
                let header = header(RECORD_FAMILY, time);
                let record = FamilyRecord { header, number: number.into(), reserved: 0 };
                RecordBuilder::new(&mut records, &record).bytes(name);
            }
        }
        records
    }
}
