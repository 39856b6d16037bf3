//! The member `killed_by` of an exit's line.

use sysbeam_stream::layout::*;
use sysbeam_stream::until_nul;

use super::{Piece, Tree};

pub fn add_killer(out: &mut impl Tree, killer: &Killer) {
    let kind = match killer.kind {
        KILLER_PROCESS => "process",
        KILLER_OOM => "oom",
        KILLER_LIMIT => "limit",
        KILLER_CGROUP => "cgroup",
        KILLER_KERNEL => "kernel",
        _ => return,
    };
    out.add(Piece::Member("killed_by"));
    out.object(|out| {
        out.field("kind", Piece::Plain(kind.as_bytes()));
        if killer.pid != 0 {
            out.field("pid", Piece::Unsigned(killer.pid.into()));
        }
        if matches!(killer.kind, KILLER_PROCESS | KILLER_CGROUP) {
            out.add(Piece::Field("comm"));
            out.bytes(until_nul(&killer.comm), false);
        }
        if killer.memory_limit != 0 {
            out.add(Piece::Field("memory_limit"));
            out.object(|out| {
                out.add(Piece::Field("cgroup"));
                out.bytes(until_nul(&killer.cgroup), false);
                out.field("bytes", Piece::Unsigned(killer.memory_limit));
                out.field("certain", Piece::Bool(false));
            });
        }
    });
}
