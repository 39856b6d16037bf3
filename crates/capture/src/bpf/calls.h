/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* The hooks at the entry and the exit of every system call. */
#pragma once

#include "cold.h"
#include "hold.h"
#include "interpreter.h"
#include "number.h"
#include "sift.h"
#include "stacks.h"
#include "target.h"

#define TS_COMPAT 2
#define SIGKILL 9
#define SIGSYS 31
#define EINTR 4
#define ERESTARTSYS 512
#define ERESTART_RESTARTBLOCK 516

/* The one test that every call on the machine pays for. */
static __always_inline bool is_watched(__u32 number)
{
	const struct call_plan *plan = plan_at(smaller(number, CALLS_PER_ABI - 1));

	return plan && plan->flags & CALL_WATCHED;
}

/* For socketcall and ipc, the index of the call that they stand for. */
static __always_inline __u32 look_inside(__u32 index, __u64 regs)
{
	const struct call_plan *plan = plan_at(index);

	if (!plan || !(plan->flags & CALL_MULTIPLEXES))
		return index;
	__u32 key = FIELD32(regs, regs_compat_arg0) & 0xffff, inner = (plan->flags >> 16) + key;

	plan = plan_at(inner);
	return key < CALLS_PER_MULTIPLEXER && plan && plan->flags & CALL_INNER ? inner : index;
}

/* The ABI is a property of the call: a 64-bit program can use `int 0x80`. */
static __always_inline __u32 call_index(__u64 task, __u64 regs, __u32 number)
{
	bool is_compat = OFFSET(task_abi_status) != ABSENT && FIELD32(task, task_abi_status) & TS_COMPAT;
	__u32 index = smaller(number, CALLS_PER_ABI - 1);

	return is_compat ? look_inside(CALLS_PER_ABI + index, regs) : index;
}

static __always_inline void save_arguments(struct task_state *state, __u64 regs)
{
	if (state->call_index >= CALLS_PER_ABI) {
		state->args[0] = FIELD32(regs, regs_compat_arg0);
		state->args[1] = FIELD32(regs, regs_compat_arg1);
		state->args[2] = FIELD32(regs, regs_compat_arg2);
		state->args[3] = FIELD32(regs, regs_compat_arg3);
		state->args[4] = FIELD32(regs, regs_compat_arg4);
		state->args[5] = FIELD32(regs, regs_compat_arg5);
	} else {
		state->args[0] = FIELD64(regs, regs_arg0);
		state->args[1] = FIELD64(regs, regs_arg1);
		state->args[2] = FIELD64(regs, regs_arg2);
		state->args[3] = FIELD64(regs, regs_arg3);
		state->args[4] = FIELD64(regs, regs_arg4);
		state->args[5] = FIELD64(regs, regs_arg5);
	}
	state->sp = FIELD64(regs, regs_sp);
}

/* Sends the entry whose plan has run. Its time is taken last, to keep the capture out of the duration. */
static __always_inline bool emit_entry(struct scratch *scratch, struct task_state *state, __u64 regs, __s32 number, __u8 flags)
{
	struct enter_record *record = FIXED_PART(scratch, struct enter_record);

	record->sequence = state->sequence;
	record->number = number;
	__builtin_memcpy(record->args, state->args, sizeof(record->args));
	record->ip = FIELD64(regs, regs_ip);
	record->sp = state->sp;
	copy_comm(record->comm, scratch->task);
	*(__u64 *)&record->abi = state->call_index >= CALLS_PER_ABI ? config.compat_abi : config.native_abi;
	record->flags = flags;
	fill_header(&record->header, RECORD_ENTER, state);
	stamp_entry(state, &record->header);
	return EMIT_WITH_PAYLOADS(scratch, record);
}

static __always_inline bool is_selected(const struct task_state *state, const struct call_plan *plan, __u64 task)
{
	return plan && plan->flags & CALL_SELECTED && is_target(state, task) &&
	       (!(state->flags & TASK_BEFORE_EXEC) || plan->flags & CALL_EXECUTES);
}

/* Decides on the call at `state->call_index`, and sends its entry. Global, to be verified once. */
__noinline int enter_call(struct task_state *state, struct scratch *scratch, __u64 regs, __s32 number, __u32 flags)
{
	if (ONLY_COUNTS || !state || !scratch)
		return 0;
	const struct call_plan *plan = plan_at(state->call_index);

	if (plan && plan->flags & CALL_SCRIPT_ENTERS)
		return 0;
	state->stage = STAGE_SILENT;
	/* A call that was put off has been decided on, and its arguments are saved. */
	bool was_put_off = sieve && state->sifted & SIFTED_PUT_OFF;

	if (!plan || !(was_put_off || is_selected(state, plan, scratch->task)))
		return 0;
	state->sequence++;
	if (!was_put_off)
		save_arguments(state, regs);
	state->off_cpu = 0;
	scratch->flags = flags & ENTER_LATE ? SCRATCH_LATE : 0;
	if (plan->at_entry)
		run_plan(scratch, state, plan->at_entry);
	state->incomplete = !!(scratch->flags & SCRATCH_INCOMPLETE);
	if (emit_entry(scratch, state, regs, number, flags | (state->incomplete ? ENTER_INCOMPLETE : 0)))
		state->stage = STAGE_SENT;
	else
		lose_call(state);
	return 0;
}

/* Returns whether the call's entry is to be sent now. Global, to be verified once. */
__noinline int passes_sieve(struct task_state *state, __u64 task, __u64 regs, __s32 number)
{
	if (!sieve || !state)
		return false;
	KEEP_ARGUMENT(task);
	KEEP_ARGUMENT(regs);
	state->stage = STAGE_SILENT;
	state->sifted = 0;
	if (!is_selected(state, plan_at(state->call_index), task))
		return false;
	if (sieve & (SIEVE_FILTERS | SIEVE_BY_FILE))
		save_arguments(state, regs);
	bool is_sent = sift_entry(state, task, number);

	/* A script's hook at the exit could not run the plan of an entry that was put off. */
	if (ONLY_COUNTS || !state->sifted || !has_plan_flag(state, CALL_SCRIPTED))
		return is_sent;
	state->sifted &= ~SIFTED_PUT_OFF;
	return !(sieve & SIEVE_QUIET);
}

SEC("raw_tp/sys_enter")
int sysbeam_enter(__u64 *context)
{
	__s32 number = marked_number(context[0], context[1]);

	if (!is_watched(number))
		return 0;
	__u64 task = bpf_get_current_task();
	struct task_state *state = state_of(bpf_get_current_task_btf(), task);

	if (!state)
		return 0;
	state->call_index = call_index(task, context[0], number);
	if (sieve && !has_plan_flag(state, CALL_SCRIPT_ENTERS) && !passes_sieve(state, task, context[0], number))
		return 0;
	if (ONLY_COUNTS)
		return 0;
	enter_call(state, own_scratch(SCRATCH_OF_ENTRIES, task), context[0], number, 0);
	send_call_stack(context, state);
	return 0;
}

static __always_inline bool is_pending(__u64 task, int signal)
{
	return FIELD64(task, task_pending) >> (signal - 1) & 1;
}

/*
 * Whether a call was interrupted only because its thread is being killed. A debugger does
 * see the interruption in the thread that a fatal signal other than SIGKILL is sent to.
 */
static __always_inline bool dies_in_call(__u64 task, __s64 result)
{
	if (result != -EINTR && (result > -ERESTARTSYS || result < -ERESTART_RESTARTBLOCK))
		return false;
	if (!is_pending(task, SIGKILL))
		return false;
	__u64 group = FIELD64(task, task_signal);
	__u32 signal = FIELD32(group, signal_exit_code) & 0x7f;

	return !signal || signal == SIGKILL || FIELD64(group, signal_core_state) || FIELD64(task, task_leader) != task;
}

/*
 * An exit without an entry is that of a call that seccomp refused or that was under way at
 * the attach, and its arguments are still in the registers; or a new task's first return.
 */
static __always_inline bool enters_late(struct task_state *state, __u64 task, __u64 regs, __s32 number, __s64 result, __u32 flags)
{
	state->call_index = call_index(task, regs, number);
	const struct call_plan *plan = plan_at(state->call_index);

	if (!plan || number == -1 || plan->flags & CALL_SCRIPTED || (plan->flags & (CALL_FORKS | CALL_EXECUTES) && result == 0))
		return false;
	if (!sieve)
		return true;
	passes_sieve(state, task, regs, number);
	state->sifted &= SIFTED_WANTED;
	return state->sifted && sift_exit(state, task, result, !flags);
}

static __always_inline void exit_call(struct task_state *state, __u64 task, __s64 result, __u32 flags)
{
	const struct call_plan *plan = plan_at(state->call_index);
	struct scratch *scratch = own_scratch(SCRATCH_OF_EXITS, task);
	struct header header;

	if (!plan || !scratch)
		return lose_call(state);
	fill_header(&header, RECORD_EXIT, state);
	stamp_exit(state, &header);
	scratch->registers[REGISTER_RESULT] = result;
	if (state->incomplete) {
		/* The kernel has most likely faulted the memory in by now. */
		scratch->flags = SCRATCH_LATE | SCRATCH_RETRY;
		run_plan(scratch, state, plan->at_entry);
		refer_to_files(scratch, state);
		scratch->flags &= SCRATCH_LOST;
	}
	if (plan->at_exit && !(flags & EXIT_NO_RESULT))
		run_plan(scratch, state, plan->at_exit);
	struct exit_record *record = FIXED_PART(scratch, struct exit_record);

	*record = (struct exit_record){ header, state->sequence, flags, result, state->off_cpu };
	if (!EMIT_WITH_PAYLOADS(scratch, record))
		lose_call(state);
}

/* Not if the call has changed its number, since the script's tracepoint may then never fire. */
static __always_inline bool script_ends_call(const struct task_state *state, __u64 task, __u64 regs, __s32 number)
{
	return has_plan_flag(state, CALL_SCRIPT_EXITS) && call_index(task, regs, number) == state->call_index;
}

SEC("raw_tp/sys_exit")
int sysbeam_exit(__u64 *context)
{
	__u64 regs = context[0];
	__s64 result = context[1];
	__s32 number = call_number(regs);
	__u32 flags = 0;

	/* After any call: tracepoints and io_uring's requests fill the ring too. */
	if (IS_SET(CONFIG_LOSSLESS) && is_running())
		hold_back_if_full(bpf_get_current_task());
	if (!is_watched(number))
		return 0;
	__u64 task = bpf_get_current_task();
	struct task_state *state = state_of(bpf_get_current_task_btf(), task);

	if (!state || script_ends_call(state, task, regs, number))
		return 0;
	bool is_late = state->stage == STAGE_OUTSIDE, enters = false;

	if (is_late) {
		/* With a signal, seccomp leaves the call's number where the result would be. */
		if (result == number && is_pending(task, SIGSYS))
			flags = EXIT_NO_RESULT;
		enters = enters_late(state, task, regs, number, result, flags);
	} else if (sieve && state->sifted && is_running() && !dies_in_call(task, result)) {
		enters = sift_exit(state, task, result, true) && state->sifted & SIFTED_PUT_OFF;
		number = state->number;
	}
	if (!ONLY_COUNTS && enters) {
		enter_call(state, own_scratch(SCRATCH_OF_EXITS, task), regs, number, is_late ? ENTER_LATE : 0);
		send_call_stack(context, state);
	}
	if (!ONLY_COUNTS && state->stage == STAGE_SENT) {
		if (!is_running() || dies_in_call(task, result))
			return 0;
		exit_call(state, task, result, flags);
	}
	state->stage = STAGE_OUTSIDE;
	return 0;
}

/* Loaded only when CPU time is asked for. */
SEC("tp_btf/sched_switch")
int sysbeam_switch(__u64 *context)
{
	struct task_state *leaving = bpf_task_storage_get(&tasks, (void *)context[1], 0, 0);
	struct task_state *arriving = bpf_task_storage_get(&tasks, (void *)context[2], 0, 0);

	if (leaving)
		leaving->off_cpu_since = bpf_ktime_get_ns();
	if (arriving && arriving->off_cpu_since)
		arriving->off_cpu += bpf_ktime_get_ns() - arriving->off_cpu_since;
	return 0;
}
