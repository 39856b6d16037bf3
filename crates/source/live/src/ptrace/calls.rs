//! What happens at the entry and the exit of a call: it is recorded, and perhaps tampered with.

use rustc_hash::FxHashMap;
use sysbeam_abi::Abi;
use sysbeam_plan::layout::{CALL_EXECUTES, CALL_SELECTED, CALLS_PER_ABI, CallPlan};
use sysbeam_plan::{Machine, Plan, call_index};
use sysbeam_stream::layout::*;
use zerocopy::FromZeros;

use super::namespaces;
use super::recorder::{Outbox, RecordOwner};
use super::requests::CallStop;
use super::tamper::{Tampering, poke};
use sysbeam_host::procfs::status_field;
use sysbeam_host::start::now;

/// A call whose entry has been recorded.
pub struct OpenCall {
    plan: CallPlan,
    abi: Abi,
    number: i32,
    arguments: [u64; 6],
    sp: u64,
    entered: u64,
    run_time: Option<u64>,
    /// Which of the injections applies.
    injection: Option<usize>,
    flags: u32,
}

impl OpenCall {
    /// The call has been skipped, and its result is still to be put in.
    pub fn is_owed_result(&self) -> bool {
        self.flags & EXIT_RESULT_INJECTED != 0
    }
}

/// A traced thread.
pub struct Tracee {
    pub who: RecordOwner,
    pub call: Option<OpenCall>,
    /// It still runs sysbeam's own code, and is about to become the command.
    pub is_before_exec: bool,
    pub is_excluded: bool,
    /// It will stop once more before it ends.
    pub stops_at_end: bool,
    /// How often it has made each call that may be tampered with.
    counts: FxHashMap<usize, u32>,
}

impl Tracee {
    pub fn new(who: RecordOwner, excluded: &[u32]) -> Tracee {
        let is_excluded = excluded.contains(&who.pid) || excluded.contains(&who.tid.0);
        let (call, is_before_exec, stops_at_end, counts) = Default::default();
        Tracee { who, call, is_before_exec, is_excluded, stops_at_end, counts }
    }

    /// Ends the open call without a result.
    fn end_killed_call(&mut self, out: &mut Outbox) {
        self.call = None;
        let (header, sequence) = (self.who.header(RECORD_EXIT, now()), self.who.sequence);
        out.add(&ExitRecord { header, sequence, flags: EXIT_NO_RESULT, result: 0, off_cpu: 0 });
    }

    /// It is about to end. If seccomp kills only this thread, the call has no stop at its exit.
    pub fn exiting(&mut self, out: &mut Outbox) {
        const SECCOMP_MODE_DEAD: &str = "3";
        let tid = self.who.tid;
        if self.call.is_some()
            && tid.exit_status().is_some_and(|status| libc::WIFSIGNALED(status))
            && status_field(&tid.0.to_string(), "Seccomp").as_deref() == Some(SECCOMP_MODE_DEAD)
        {
            self.end_killed_call(out);
        }
    }

    /// Nanoseconds that it has spent on a CPU.
    fn run_time(&self) -> Option<u64> {
        std::fs::read_to_string(format!("/proc/{}/schedstat", self.who.tid.0))
            .ok()?
            .split(' ')
            .next()?
            .parse()
            .ok()
    }
}

/// How a thread goes on from a stop.
#[derive(Clone, Copy, Default)]
pub struct Onward {
    pub signal: i32,
    /// Not before so many nanoseconds have passed.
    pub delay: Option<u64>,
}

pub struct Calls {
    pub plan: Plan,
    pub machine: Machine,
    pub tampering: Tampering,
    pub measures_cpu_time: bool,
    pub finds_namespaces: bool,
}

/// The index in `Abi::HOST` of the call's ABI.
pub fn abi_index(stop: &CallStop) -> usize {
    if stop.is_32_bit { Abi::HOST.len() - 1 } else { 0 }
}

impl Calls {
    /// Returns the entry's time and its record.
    fn record_entry<'a>(
        &mut self,
        who: &mut RecordOwner,
        entry: EnterRecord,
        plan: CallPlan,
        out: &'a mut Outbox,
    ) -> (u64, &'a [u8]) {
        who.sequence += 1;
        out.capture(who, self.machine.load(&entry.args, entry.sp, 0), &self.plan, plan.at_entry);
        let time = now();
        let (header, sequence, comm) =
            (who.header(RECORD_ENTER, time), who.sequence, who.comm(time));
        (time, out.add(&EnterRecord { header, sequence, comm, ..entry }))
    }

    pub fn enter(
        &mut self,
        thread: &mut Tracee,
        stop: &CallStop,
        number: i32,
        arguments: [u64; 6],
        out: &mut Outbox,
    ) -> Onward {
        let (index, abi) = (call_index(abi_index(stop), number.into()), Abi::HOST[abi_index(stop)]);
        let index = self.plan.look_inside(index, arguments[0]);
        let plan = self.plan.calls[index];
        let needed = CALL_SELECTED | if thread.is_before_exec { CALL_EXECUTES } else { 0 };
        if plan.flags & needed != needed || thread.is_excluded {
            return Onward::default();
        }
        let arguments = arguments
            .map(|argument| if stop.is_32_bit { argument as u32 as u64 } else { argument });
        let entry = EnterRecord {
            number,
            args: arguments,
            ip: stop.ip,
            sp: stop.sp,
            abi: abi as u8,
            ..EnterRecord::new_zeroed()
        };
        let run_time = self.measures_cpu_time.then(|| thread.run_time()).flatten();
        let (entered, record) = self.record_entry(&mut thread.who, entry, plan, out);
        let injection =
            self.tampering.injection_for(abi, (index % CALLS_PER_ABI) as i32).filter(|&which| {
                let is_shown = !thread.is_before_exec
                    && self.tampering.only_if.as_ref().is_none_or(|test| test(record));
                let count = thread.counts.entry(index).or_default();
                *count = count.saturating_add(is_shown.into());
                is_shown && self.tampering.injections[which].1.when.include(*count)
            });
        if !thread.is_before_exec {
            out.add_stack(&thread.who, 0);
        }
        let call = thread.call.insert(OpenCall {
            plan,
            abi,
            number,
            arguments,
            sp: stop.sp,
            entered,
            run_time,
            injection,
            flags: 0,
        });
        let Some((_, injection)) = injection.map(|which| &self.tampering.injections[which]) else {
            return Onward::default();
        };

        let substitute =
            injection.substitute.as_ref().and_then(|name| abi.table().call_named(name));
        if injection.result.is_some()
            && thread.who.tid.set_call(substitute.map_or(-1, |call| call.number.into())).is_ok()
        {
            call.flags |= EXIT_RESULT_INJECTED;
        }
        call.flags |= if poke(thread.who.tid, &injection.poke_enter, &arguments) {
            EXIT_ARGUMENTS_POKED
        } else {
            0
        };
        call.flags |=
            if injection.delay_enter.or(injection.delay_exit).is_some() { EXIT_DELAYED } else { 0 };
        let onward = Onward { signal: injection.signal.unwrap_or(0), delay: injection.delay_enter };
        if call.flags & EXIT_ARGUMENTS_POKED != 0 {
            // This entry replaces the first, so the line shows what the kernel gets.
            self.record_entry(&mut thread.who, entry, plan, out);
        }
        onward
    }

    pub fn exit(&mut self, thread: &mut Tracee, mut result: i64, out: &mut Outbox) -> Onward {
        let Some(mut call) = thread.call.take() else { return Onward::default() };
        // Seccomp puts back what the result's register held at the entry.
        let at_entry = match cfg!(target_arch = "aarch64") {
            true => call.arguments[0] as i64,
            false => call.number.into(),
        };
        let time = now();
        if result == at_entry && thread.who.tid.has_signal_from_seccomp() {
            thread.end_killed_call(out);
            return Onward::default();
        }
        let injection = call.injection.map(|which| &self.tampering.injections[which].1);
        if let Some(injection) = injection {
            if let Some(injected) =
                injection.result.filter(|_| call.flags & EXIT_RESULT_INJECTED != 0)
            {
                result = thread.who.tid.set_result(injected).map_or(result, |()| injected);
            }
            call.flags |= if poke(thread.who.tid, &injection.poke_exit, &call.arguments) {
                EXIT_ARGUMENTS_POKED
            } else {
                0
            };
        }
        let on_cpu =
            call.run_time.and_then(|before| Some(thread.run_time()?.saturating_sub(before)));
        out.capture(
            &thread.who,
            self.machine.load(&call.arguments, call.sp, result as u64),
            &self.plan,
            call.plan.at_exit,
        );
        if self.finds_namespaces
            && call.flags & EXIT_RESULT_INJECTED == 0
            && let Some(made) = call.abi.table().call(call.number.into())
        {
            for (kind, inode) in namespaces::entered(made, &call.arguments, result, thread.who.tid)
            {
                out.add_payload(&thread.who, PAYLOAD_NAMESPACE, 0, inode, kind.as_bytes());
            }
        }
        out.add(&ExitRecord {
            header: thread.who.header(RECORD_EXIT, time),
            sequence: thread.who.sequence,
            flags: call.flags,
            result,
            off_cpu: on_cpu.map_or(0, |on_cpu| (time - call.entered).saturating_sub(on_cpu)),
        });
        Onward { signal: 0, delay: injection.and_then(|injection| injection.delay_exit) }
    }
}
