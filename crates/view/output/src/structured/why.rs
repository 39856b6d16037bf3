//! The member `why` of a call's line.

use sysbeam_decode::{Invocation, Split, call_of_waker};
use sysbeam_stream::layout::{WAKER_EXITING_THREAD, Waker};

use super::{Piece, Tree};

/// `key` makes a member of the line, or a field of an object.
pub fn add_split(out: &mut impl Tree, key: fn(&'static str) -> Piece<'static>, split: &Split) {
    let Split { cpu, runqueue, io, sleep } = *split;
    for (name, time) in
        [("cpu_ns", cpu), ("runqueue_ns", runqueue), ("io_ns", io), ("sleep_ns", sleep)]
    {
        out.add(key(name));
        out.add(Piece::Unsigned(time));
    }
}

fn add_waker(out: &mut impl Tree, waker: &Waker) {
    if let Some(interrupt) = waker.interrupt() {
        return out.field("interrupt", Piece::Plain(interrupt.as_bytes()));
    }
    if waker.tid != 0 {
        out.field("pid", Piece::Unsigned(waker.pid.into()));
        out.field("tid", Piece::Unsigned(waker.tid.into()));
    }
    out.add(Piece::Field("comm"));
    out.bytes(waker.name(), false);
    if waker.kind == WAKER_EXITING_THREAD {
        out.field("exiting", Piece::Bool(true));
    } else if let Some(call) = call_of_waker(waker) {
        out.field("syscall", Piece::Plain(call.name.as_bytes()));
    }
}

pub fn add_why(out: &mut impl Tree, call: &Invocation) {
    let why = call.why();
    if why.is_empty() {
        return;
    }
    out.add(Piece::Member("why"));
    out.object(|out| {
        if let Some(split) = call.split() {
            add_split(out, Piece::Field, &split);
        }
        let throttled = why.waits().map_or([0; 2], |it| [it.throttled, it.throttled_before]);
        for (name, time) in ["throttled_ns", "throttled_before_ns"].into_iter().zip(throttled) {
            if time > 0 {
                out.field(name, Piece::Unsigned(time));
            }
        }
        if let Some(function) = why.waited_in() {
            out.add(Piece::Field("waited_in"));
            out.bytes(function, false);
        }
        if let Some(waker) = why.woken_by() {
            out.add(Piece::Field("woken_by"));
            out.object(|out| add_waker(out, &waker));
        }
        if let Some(cause) = why.cause() {
            out.add(Piece::Field("cause"));
            out.object(|out| {
                out.field("kind", Piece::Plain(cause.kind_name().as_bytes()));
                out.add(Piece::Field("text"));
                out.bytes(cause.text, false);
                out.field("certain", Piece::Bool(cause.is_certain));
            });
        }
        if let Some(tcp) = why.tcp() {
            out.add(Piece::Field("tcp"));
            out.object(|out| {
                out.field("rtt_us", Piece::Unsigned(tcp.rtt_us.into()));
                out.field("retransmits", Piece::Unsigned(tcp.retransmits.into()));
                out.field("send_window", Piece::Unsigned(tcp.send_window.into()));
            });
        }
    });
}
