//! What a security module, or netlink, has said during a call.

use nix::errno::Errno;
use sysbeam_bpf::causes::evidence::*;
use sysbeam_decode::Outcome;
use sysbeam_stream::layout::{CAUSE_LSM, CAUSE_NETWORK};
use sysbeam_stream::{Cause, until_nul};
use zerocopy::FromBytes;

use crate::causes::case::Case;
use crate::causes::transfer::{Direction, direction, first_descriptor};

/// The text in a field, marked if it fills that and so may be cut.
fn text_in(field: &[u8]) -> String {
    let text = until_nul(field);
    let mark = if text.len() + 1 >= field.len() { "..." } else { "" };
    format!("{}{mark}", String::from_utf8_lossy(text))
}

pub fn explain(case: &Case) -> Option<Cause> {
    let (head, body) = { case.evidence.0 }.find(|(head, _)| head.kind == EVIDENCE_STATEMENT)?;
    let (statement, call) = (Statement::read_from_prefix(body).ok()?.0, case.call);
    // A call can do without some of what it is refused, and then ends in another way.
    let fails_with = |errors: &[Errno]| {
        errors.iter().any(|error| call.outcome == Outcome::Failed(*error as u32))
    };
    match head.key {
        SPEAKER_SELINUX if fails_with(&[Errno::EACCES, Errno::EPERM]) => {
            let [subject, class, object] =
                [&statement.text[..], &statement.class, &statement.object].map(text_in);
            let text = format!("SELinux denies {subject} access to the {class} {object}");
            // EPERM follows a capability that it denies, but often one that the call did not need.
            Some(Cause {
                is_certain: fails_with(&[Errno::EACCES]),
                ..Cause::certain(CAUSE_LSM, text)
            })
        }
        SPEAKER_LANDLOCK if fails_with(&[Errno::EACCES, Errno::EPERM, Errno::EXDEV]) => {
            Some(Cause::certain(CAUSE_LSM, "refused by a Landlock sandbox"))
        }
        // The request is sent with success. Its error comes with a later read.
        SPEAKER_NETLINK if direction(call) == Some(Direction::Out) => {
            call.at_entry.descriptor(first_descriptor(call))?.socket.as_ref()?.netlink_protocol?;
            Some(Cause::certain(
                CAUSE_NETWORK,
                format!("netlink says: {}", text_in(&statement.text)),
            ))
        }
        _ => None,
    }
}
