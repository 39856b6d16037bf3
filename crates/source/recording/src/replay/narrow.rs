//! Keeps the records of some processes and threads, as a live source would have sent only those.

use sysbeam_host::Target;
use sysbeam_stream::layout::*;
use sysbeam_stream::{Record, Records, Role, Step};
use zerocopy::{FromBytes, IntoBytes};

pub(super) struct Narrower {
    target: Target,
    takes_all: bool,
    kept: Vec<u8>,
}

impl Narrower {
    pub fn new(target: &Target) -> Narrower {
        Narrower { target: target.clone(), takes_all: !target.attaches(), kept: Vec::new() }
    }

    pub fn apply(&mut self, batch: &[u8]) -> &[u8] {
        self.kept.clear();
        for bytes in Records(batch).flatten() {
            let Ok((header, rest)) = Header::read_from_prefix(bytes) else { continue };
            if self.keeps(&header, bytes) {
                self.kept.extend_from_slice(bytes);
            } else if header.kind == RECORD_START {
                // The trace is then one without a command.
                self.kept.extend(Header { pid: 0, tid: 0, ..header }.as_bytes().iter().chain(rest));
            }
        }
        &self.kept
    }

    fn keeps(&mut self, header: &Header, bytes: &[u8]) -> bool {
        let (Header { pid, tid, .. }, target) = (*header, &mut self.target);
        let Ok(record) = Record::parse(bytes) else { return true };
        let is_listed =
            self.takes_all || target.processes.contains(&pid) || target.threads.contains(&tid);
        let is_kept =
            is_listed && !target.excluded.contains(&pid) && !target.excluded.contains(&tid);
        let step = match record.role() {
            // Nobody knows whose events a gap has cost.
            Role::Lost(_) | Role::Skipped(_) | Role::Progress => return true,
            Role::Setting => return is_kept || tid == 0 || header.kind != RECORD_START,
            Role::Report | Role::Event | Role::Aside => return is_kept || tid == 0,
            Role::Step(step) => step,
        };
        match step {
            Step::Fork(_) if !target.inherit && !self.takes_all => return false,
            Step::Fork(fork) if is_kept && !self.takes_all => target.threads.push(fork.child_tid),
            Step::Exec(exec) if target.threads.contains(&exec.old_tid) && !is_listed => {
                target.threads.push(tid);
                return true;
            }
            Step::TaskExit(_) => target.threads.retain(|known| *known != tid),
            Step::Fork(_)
            | Step::Exec(_)
            | Step::Fragment(..)
            | Step::Enter(..)
            | Step::Detail { .. }
            | Step::Exit(..)
            | Step::EndLost { .. }
            | Step::AllEndsLost
            | Step::Request(_)
            | Step::Completion(_) => {}
        }
        is_kept || tid == 0
    }
}
