//! The members that tracepoints, page faults and stacks add to a line.

use sysbeam_decode::{EventClass, FieldValue, KernelEvent, Stack};

use super::{Piece, Tree};

/// The fields of any class of event.
fn fields<'a>(
    event: &KernelEvent<'a>,
    limit: u64,
) -> impl Iterator<Item = (&'a str, FieldValue<'a>)> {
    let places = match event.of_type.class {
        EventClass::Fault { .. } => 2,
        EventClass::Sample => 1,
        _ => 0,
    };
    let places = [("ip", event.code()), ("address", event.data())].into_iter().take(places);
    event.fields(limit).chain(places.map(|(name, place)| (name, FieldValue::Function(place))))
}

pub fn add_event(out: &mut impl Tree, event: &KernelEvent, limit: u64) {
    if event.cpu != sysbeam_stream::UNKNOWN_CPU {
        out.member("cpu", Piece::Unsigned(event.cpu.into()));
    }
    out.member("name", Piece::Text(&event.of_type.name));
    let mut places = Vec::new();
    out.add(Piece::Member("fields"));
    out.object(|out| {
        for (name, value) in fields(event, limit) {
            out.event_field(name, value);
            if let FieldValue::Function(place) = value {
                places.push((name, place));
            }
        }
    });
    if !places.is_empty() {
        out.add(Piece::Member("places"));
        out.object(|out| {
            for (name, place) in &places {
                out.add(Piece::Key(name));
                out.place(place);
            }
        });
    }
    add_stack(out, event.stack());
}

pub fn add_stack(out: &mut impl Tree, stack: Stack) {
    if stack.frames().next().is_some() {
        out.add(Piece::Member("stack"));
        out.array(stack.frames(), |out, frame| out.place(&frame));
    }
    if stack.cut().is_some() {
        out.member("stack_truncated", Piece::Bool(true));
    }
}
