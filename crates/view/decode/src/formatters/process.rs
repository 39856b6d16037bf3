//! Formatters for processes, signals and scheduling.

use sysbeam_abi::{Abi, Format, Name, Set, Type, names};

use super::Formatter;
use crate::walk::{FlagParts, Moment, Value, Walker, Whereabouts};
use crate::{Bracket, ConstantStyle, Dialect, FlagPart, Quoted, Radix};

pub(super) const ALL: &[(&str, Formatter)] = &[
    ("wait_status", wait_status),
    ("resource_limit", resource_limit),
    ("clock_ticks", clock_ticks),
    ("capability_set", capability_set),
    ("task_name", task_name),
    ("stored_result", stored_result),
    ("narrow_result", narrow_result),
    ("cpu_set", cpu_set),
    ("io_priority", io_priority),
    ("futex_wake_op", futex_wake_op),
    ("call_of_arch", call_of_arch),
    ("interrupted_call", interrupted_call),
];

/// The set of an `enum(…)` or `flags(…)`.
fn set_of(value: Value) -> Option<&'static Set> {
    match value.ty {
        Type::Int(_, Format::Enum(set) | Format::Flags(set)) => Some(set),
        _ => None,
    }
}

/// The name of `number` in the set that the descriptions call `set`.
fn name_in(walker: &Walker, set: &str, number: u64) -> Option<Name> {
    walker.call.abi.table().set(set)?.name_of(number, u64::MAX)
}

fn show_signal(walker: &mut Walker, number: u64) {
    match names::signal(number) {
        Some(name) => walker.by_name(|walker| walker.out.constant(name, number, Radix::Decimal)),
        None => walker.out.unsigned(number, Radix::Decimal),
    }
}

/// A child's status: `{WIFEXITED(s) && WEXITSTATUS(s) == 0}`, or `{exited: 0}` outside strace's style.
fn wait_status(walker: &mut Walker, value: Value) {
    let status = walker.int(value).unwrap_or(0) & 0xffff_ffff;
    let (low, high, event) = (status & 0xff, status >> 8 & 0xff, status >> 16);
    let is_strace = walker.out.dialect() == Dialect::Strace;
    if low == 0xff && status != 0xffff {
        return walker.out.unsigned(status, Radix::Hex);
    }
    let unused = match low {
        0 | 0x80 => low,
        0x7f | 0xff => 0,
        _ => high << 8,
    };
    let say = |walker: &mut Walker, text, field| {
        if is_strace { walker.out.syntax(text) } else { walker.out.field(field) }
    };
    let say_true = |walker: &mut Walker, text, field| {
        say(walker, text, field);
        if !is_strace {
            walker.out.unsigned(1, Radix::Decimal);
        }
    };
    walker.out.open(Bracket::Struct);
    match low {
        0x7f => {
            say(walker, "WIFSTOPPED(s) && WSTOPSIG(s) == ", "stopped");
            show_signal(walker, high & 0x7f);
            if high & 0x80 != 0 {
                say_true(walker, " | 0x80", "in_syscall");
            }
        }
        0xff => say_true(walker, "WIFCONTINUED(s)", "continued"),
        0 | 0x80 => {
            say(walker, "WIFEXITED(s) && WEXITSTATUS(s) == ", "exited");
            walker.out.unsigned(high, Radix::Decimal);
        }
        _ => {
            say(walker, "WIFSIGNALED(s) && WTERMSIG(s) == ", "killed");
            show_signal(walker, low & 0x7f);
            if low & 0x80 != 0 {
                say_true(walker, " && WCOREDUMP(s)", "core_dumped");
            }
        }
    }
    if is_strace {
        walker.out.close(Bracket::Struct);
    }
    if event != 0 {
        say(walker, "|", "event");
        match name_in(walker, "ptrace_event", event) {
            Some(name) => walker.out.constant(name, event, Radix::Hex),
            None => walker.out.unknown(event, "PTRACE_EVENT_???"),
        }
        walker.out.syntax(if is_strace { "<<16" } else { "" });
    }
    if !is_strace {
        walker.out.close(Bracket::Struct);
    } else if unused != 0 {
        walker.out.syntax("|");
        walker.out.unsigned(unused, Radix::Hex);
    }
}

/// `RLIM64_INFINITY`, or `8192*1024`.
fn resource_limit(walker: &mut Walker, value: Value) {
    let (Some(limit), Some(int)) = (walker.int(value), value.ty.as_int()) else { return };
    if limit == int.mask() {
        let full = if int.size == 8 { "RLIM64_INFINITY" } else { "RLIM_INFINITY" };
        match walker.out.dialect() {
            Dialect::Strace => walker.out.notation(limit, Radix::Decimal, format_args!("{full}")),
            _ => walker.out.constant(Name { full, short: "INFINITY" }, limit, Radix::Decimal),
        }
    } else if limit > 1024 && limit % 1024 == 0 && walker.out.dialect() == Dialect::Strace {
        walker.out.notation(limit, Radix::Decimal, format_args!("{}*1024", limit / 1024));
    } else {
        walker.show(value);
    }
}

/// CPU time in the hundredths of a second that every ABI here uses: `123 /* 1.23 s */`.
fn clock_ticks(walker: &mut Walker, value: Value) {
    walker.show(value);
    if let Some(ticks @ 1..) = walker.int(value) {
        walker.meaning(format_args!("{}.{:02} s", ticks / 100, ticks % 100));
    }
}

/// A bit for each member of an enumeration: `1<<CAP_CHOWN|1<<CAP_KILL`.
fn capability_set(walker: &mut Walker, value: Value) {
    let (Some(bits), Some(set)) = (walker.int(value), set_of(value)) else { return };
    let (low, high) = (bits & 0xffff_ffff, bits >> 32);
    if walker.out.constant_style() == ConstantStyle::Names || high == 0 {
        return capabilities(walker, set, bits, bits);
    }
    // The kernel has two words, and each gets a number.
    if low != 0 {
        capabilities(walker, set, low, low);
        walker.out.syntax("|");
    }
    capabilities(walker, set, high << 32, high);
}

fn capabilities(walker: &mut Walker, set: &Set, bits: u64, number: u64) {
    let is_strace = walker.out.dialect() == Dialect::Strace;
    let (mut parts, mut unnamed) = (FlagParts::new(), bits);
    for bit in (0..64).filter(|bit| bits >> bit & 1 != 0) {
        let Some(name) = set.name_of(bit, u64::MAX) else { continue };
        parts.push(if is_strace { FlagPart::Shifted(1, name.full) } else { FlagPart::Name(name) });
        unnamed &= !(1 << bit);
    }
    // All bits of the low half have names, and strace shows the high half by itself.
    match unnamed {
        0 => {}
        _ if !is_strace => parts.push(FlagPart::Number(unnamed, Radix::Hex)),
        _ if unnamed >> 32 == bits >> 32 => parts.push(FlagPart::Unknown(unnamed >> 32, "CAP_???")),
        _ => parts.push(FlagPart::Number(unnamed >> 32, Radix::Hex)),
    }
    walker.out.flags(number, Radix::Hex, parts.as_slice());
}

/// A thread's new name. strace marks one that fills the kernel's room as cut, even if it ends there.
fn task_name(walker: &mut Walker, value: Value) {
    const LONGEST: u64 = 15;
    match walker.snapshot(value.moment).string(value.address(), LONGEST) {
        Some((bytes, _))
            if walker.out.dialect() == Dialect::Strace && bytes.len() as u64 == LONGEST =>
        {
            walker.out.bytes(Quoted { cut: true, ..Quoted::whole(bytes) })
        }
        _ => walker.show(value),
    }
}

/// The result of a call that returns 0, and stores its real one where the argument `result` points.
fn stored_result(walker: &mut Walker, value: Value) {
    let pointer = walker.call.call.arguments.field("result").and_then(|field| walker.number(field));
    let stored =
        Value { place: Whereabouts::Memory(pointer.unwrap_or(0)), moment: Moment::Exit, ..value };
    walker.show(if walker.int(stored).is_some() { stored } else { value });
}

/// A result that is an error only in its low half: `4294967258 ENOSYS (Function not implemented)`.
fn narrow_result(walker: &mut Walker, value: Value) {
    let result = walker.int(value).unwrap_or(0) as i32;
    match names::errno(result.wrapping_neg() as u32) {
        Some(errno) if walker.out.dialect() == Dialect::Strace => {
            walker.out.word(format_args!("{} {} ({})", result as u32, errno.name, errno.message))
        }
        _ => walker.show(value),
    }
}

/// The numbers of the bits that are set: `[0 1 3]`.
fn cpu_set(walker: &mut Walker, value: Value) {
    let (length, bytes) = walker.bytes(value).unwrap_or_default();
    walker.out.open(Bracket::Set);
    for cpu in (0..bytes.len() * 8).filter(|cpu| bytes[cpu / 8] >> (cpu % 8) & 1 != 0) {
        walker.out.item();
        walker.out.unsigned(cpu as u64, Radix::Decimal);
    }
    if (bytes.len() as u64) < length {
        walker.out.ellipsis();
    }
    walker.out.close(Bracket::Set);
}

/// `IOPRIO_PRIO_VALUE(IOPRIO_CLASS_BE, 4)`; the value's type names the classes.
fn io_priority(walker: &mut Walker, value: Value) {
    const CLASS_SHIFT: u32 = 13;
    let priority = walker.int(value).unwrap_or(0);
    // An argument is in decimal, and a field in hexadecimal.
    let radix = if value.address() == 0 { Radix::Decimal } else { Radix::Hex };
    let style = walker.out.constant_style();
    let class = Value { place: Whereabouts::Immediate(priority >> CLASS_SHIFT), ..value };
    let level = priority & ((1 << CLASS_SHIFT) - 1);
    if walker.out.dialect() == Dialect::Strace {
        let show = |walker: &mut Walker| {
            walker.out.syntax("IOPRIO_PRIO_VALUE(");
            let in_comment = walker.out.set_constant_style(style);
            walker.show(class);
            walker.out.set_constant_style(in_comment);
            walker.out.syntax(", ");
            walker.out.unsigned(level, Radix::Decimal);
            walker.out.syntax(")");
        };
        // After a result, the number is the result itself.
        let is_note = value.address() == 0 && value.moment == Moment::Exit;
        return if is_note {
            show(walker)
        } else {
            walker.named(priority as i32 as u64, radix, show)
        };
    }
    walker.out.open(Bracket::Struct);
    walker.out.field("class");
    walker.show(class);
    walker.out.field("level");
    walker.out.unsigned(level, Radix::Decimal);
    walker.out.close(Bracket::Struct);
}

/// What `FUTEX_WAKE_OP` does and tests: `FUTEX_OP_SET<<28|0<<12|FUTEX_OP_CMP_GT<<24|0x1`.
fn futex_wake_op(walker: &mut Walker, value: Value) {
    let word = walker.int(value).unwrap_or(0);
    let is_strace = walker.out.dialect() == Dialect::Strace;
    let shifts_operand = word >> 31 & 1;
    let terms = [
        ("op", word >> 28 & 7, "<<28", Some(("futex_wake_operation", "FUTEX_OP_???"))),
        ("oparg", word >> 12 & 0xfff, "<<12", None),
        ("cmp", word >> 24 & 0xf, "<<24", Some(("futex_wake_comparison", "FUTEX_OP_CMP_???"))),
        ("cmparg", word & 0xfff, "", None),
    ];
    if !is_strace {
        walker.out.open(Bracket::Struct);
        walker.out.field("oparg_shift");
        walker.out.unsigned(shifts_operand, Radix::Decimal);
    } else if shifts_operand != 0 {
        walker.out.constant(Name::whole("FUTEX_OP_OPARG_SHIFT"), 8, Radix::Hex);
        walker.out.syntax("<<28|");
    }
    for (field, number, shift, names) in terms {
        if !is_strace {
            walker.out.field(field);
        }
        let name = names.and_then(|(set, _)| name_in(walker, set, number));
        match name {
            Some(name) => walker.out.constant(name, number, Radix::Hex),
            None => walker.out.unsigned(number, Radix::Hex),
        }
        if is_strace && !shift.is_empty() {
            walker.out.syntax(shift);
            if let (None, Some((_, hint))) = (name, names) {
                walker.out.comment(format_args!("{hint}"));
            }
            walker.out.syntax("|");
        }
    }
    if !is_strace {
        walker.out.close(Bracket::Struct);
    }
}

/// A call's number, with its `AUDIT_ARCH_…` in the high half: `__NR_write`, or `4 /* write */` in another ABI.
fn call_of_arch(walker: &mut Walker, value: Value) {
    let both = walker.int(value).unwrap_or(0);
    let number = both & 0xffff_ffff;
    let abi = name_in(walker, "audit_arch", both >> 32).and_then(|arch| {
        Abi::ALL.into_iter().find(|abi| abi.name().eq_ignore_ascii_case(arch.short))
    });
    let Some(call) = abi.and_then(|abi| abi.table().call(number as i64)) else {
        return walker.out.unsigned(number, Radix::Decimal);
    };
    if walker.out.dialect() != Dialect::Strace {
        walker.out.word(format_args!("{}", call.name));
    } else if abi == Some(walker.call.abi) {
        walker.named(number, Radix::Decimal, |walker| {
            walker.out.word(format_args!("__NR_{}", call.name))
        });
    } else {
        walker.out.unsigned(number, Radix::Decimal);
        walker.meaning(format_args!("{}", call.name));
    }
}

/// The call that `restart_syscall` goes on with.
fn interrupted_call(walker: &mut Walker, _: Value) {
    let name = walker.call.interrupted_call.map(|call| call.name);
    if walker.out.dialect() == Dialect::Strace {
        let name = name.unwrap_or("system call");
        walker.out.word(format_args!("<... resuming interrupted {name} ...>"));
    } else {
        walker.out.word(format_args!("{}", name.unwrap_or("unknown")));
    }
}
