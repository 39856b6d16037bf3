//! The fields that test a call's causes, such as `why.runqueue`.

use sysbeam_decode::{Invocation, Outcome, call_of_waker};
use sysbeam_plan::layout::{COMPARE_EQUAL, COMPARE_GREATER};
use sysbeam_stream::layout::Waker;
use sysbeam_text::Glob;

use crate::binder::{Binder, Bound, NumberTest, WORD, comm_glob};
use crate::check::{Check, Subject};
use crate::expression::Logic;

pub const PREFIX: &str = "why.";

/// None if the call has no such member.
type NumberOf = fn(&Invocation) -> Option<u64>;
/// Whether the call has the member, and it matches.
type Matches = fn(&Invocation, &Glob) -> bool;

#[derive(Clone, Copy)]
enum Member {
    /// A part of the duration.
    Part(NumberOf),
    Time(NumberOf),
    Number(NumberOf),
    Text(Matches),
    Comm(Matches),
}

fn waking_thread(call: &Invocation) -> Option<Waker> {
    call.why().woken_by().filter(|waker| waker.interrupt().is_none())
}

fn throttled(call: &Invocation) -> Option<[u64; 2]> {
    let waits = call.why().waits();
    call.split().map(|_| waits.map_or([0; 2], |it| [it.throttled, it.throttled_before]))
}

#[rustfmt::skip]
const MEMBERS: &[(&str, Member)] = &[
    ("why.cpu", Member::Part(|call| Some(call.split()?.cpu))),
    ("why.runqueue", Member::Part(|call| Some(call.split()?.runqueue))),
    ("why.io", Member::Part(|call| Some(call.split()?.io))),
    ("why.sleep", Member::Part(|call| Some(call.split()?.sleep))),
    ("why.throttled", Member::Part(|call| Some(throttled(call)?[0]))),
    ("why.throttled_before", Member::Time(|call| Some(throttled(call)?[1]))),
    ("why.waited_in", Member::Text(|call, glob| call.why().waited_in().is_some_and(|it| glob.matches(it)))),
    ("why.woken_by.pid", Member::Number(|call| Some(waking_thread(call)?.pid.into()))),
    ("why.woken_by.tid", Member::Number(|call| Some(waking_thread(call)?.tid.into()))),
    ("why.woken_by.comm", Member::Comm(|call, glob| waking_thread(call).is_some_and(|it| glob.matches(it.name())))),
    ("why.woken_by.syscall", Member::Text(|call, glob| waking_thread(call).and_then(|it| call_of_waker(&it)).is_some_and(|it| glob.matches(it.name)))),
    ("why.woken_by.interrupt", Member::Text(|call, glob| call.why().woken_by().and_then(|it| it.interrupt()).is_some_and(|it| glob.matches(it)))),
    ("why.cause.kind", Member::Text(|call, glob| call.why().cause().is_some_and(|it| glob.matches(it.kind_name())))),
    ("why.cause.text", Member::Text(|call, glob| call.why().cause().is_some_and(|it| glob.matches(it.text)))),
    ("why.cause.certain", Member::Text(|call, glob| call.why().cause().is_some_and(|it| glob.matches(it.is_certain.to_string())))),
    ("why.tcp.rtt_us", Member::Number(|call| Some(call.why().tcp()?.rtt_us.into()))),
    ("why.tcp.retransmits", Member::Number(|call| Some(call.why().tcp()?.retransmits.into()))),
    ("why.tcp.send_window", Member::Number(|call| Some(call.why().tcp()?.send_window.into()))),
];

#[derive(Clone)]
pub enum WhyCheck {
    Number(NumberOf, NumberTest),
    Text(Matches, Glob),
}

impl WhyCheck {
    /// None while the call goes on, unless what it is blocked on decides.
    pub fn holds(&self, call: &Invocation) -> Option<bool> {
        let is_pending = call.outcome == Outcome::Pending;
        match self {
            WhyCheck::Number(of, test) => match of(call) {
                Some(number) => Some(test.holds(number)),
                None => (!is_pending).then_some(false),
            },
            WhyCheck::Text(matches, glob) => {
                Some(matches(call, glob)).filter(|&holds| holds || !is_pending)
            }
        }
    }
}

pub fn fields() -> impl Iterator<Item = &'static str> {
    MEMBERS.iter().map(|(name, _)| *name)
}

/// None if there is no such field.
pub fn bind(binder: Binder, name: &str) -> Option<Bound<Check>> {
    let check = |check| Logic::Test(Check::Why(check));
    let (of, tests) = match MEMBERS.iter().find(|(known, _)| *known == name)?.1 {
        Member::Text(matches) => return Some(binder.text(|it| check(WhyCheck::Text(matches, it)))),
        Member::Comm(matches) => {
            return Some(binder.text(|it| check(WhyCheck::Text(matches, comm_glob(it)))));
        }
        Member::Number(of) => (of, binder.value(Vec::new).and_then(|it| binder.compare(WORD, it))),
        Member::Time(of) => (of, binder.time()),
        Member::Part(of) => {
            // No part is longer than the whole, and the kernel can test that.
            let with_whole = |&test: &NumberTest| {
                let part = check(WhyCheck::Number(of, test));
                if !matches!(test.comparison, COMPARE_GREATER | COMPARE_EQUAL) || test.value == 0 {
                    return part;
                }
                let whole = Check::number(Subject::Duration, WORD, COMPARE_GREATER, test.value - 1);
                Logic::All(vec![whole, part])
            };
            return Some(binder.time().map(|tests| tests.map(with_whole)));
        }
    };
    Some(tests.map(|tests| tests.map(|&test| check(WhyCheck::Number(of, test)))))
}
