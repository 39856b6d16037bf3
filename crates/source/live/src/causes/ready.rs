//! The descriptors behind the events that `epoll_wait` has returned.

use sysbeam_bpf::causes::evidence::{EVIDENCE_READY, ReadyEvent};
use sysbeam_stream::layout::CAUSE_READY;
use sysbeam_stream::{Cause, until_nul};
use zerocopy::FromBytes;

use super::case::{Case, Finder, Findings};

pub struct ReadyFinder;

fn label(event: &ReadyEvent) -> String {
    const PIPEFS_MAGIC: u64 = 0x5049_5045;
    const SOCKFS_MAGIC: u64 = 0x534f_434b;
    const ANON_INODE_FS_MAGIC: u64 = 0x0904_1934;
    let ReadyEvent { fd, inode, .. } = event;
    match event.magic {
        PIPEFS_MAGIC => format!("{fd}<pipe:[{inode}]>"),
        SOCKFS_MAGIC => format!("{fd}<socket:[{inode}]>"),
        ANON_INODE_FS_MAGIC => {
            format!("{fd}<anon_inode:{}>", until_nul(&event.name).escape_ascii())
        }
        _ => fd.to_string(),
    }
}

fn ready(case: &Case) -> Option<Cause> {
    let body = case.evidence.0.body_of(EVIDENCE_READY)?;
    let count = case.call.raw_result().filter(|_| case.call.call.name.starts_with("epoll_"))?;
    let events = body.chunks(size_of::<ReadyEvent>()).flat_map(ReadyEvent::read_from_bytes);
    // Descriptors that were given the same `data` cannot be told apart.
    let labels = Vec::from_iter(events.filter(|it| it.matches == 1).map(|it| label(&it)));
    let more = match count.saturating_sub(labels.len() as u64) {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    let text = format!("ready: {}{more}", labels.join(", "));
    (!labels.is_empty()).then(|| Cause::probable(CAUSE_READY, text))
}

impl Finder for ReadyFinder {
    fn at_exit(&mut self, case: &Case, findings: &mut Findings) {
        findings.blame(|| ready(case));
    }
}
