/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* The hooks at the entry and the exit of every system call. */
#pragma once

#include "causes/causes.h"
#include "cold.h"
#include "signals/hold.h"
#include "interpreter.h"
#include "number.h"
#include "sieve/sift.h"
#include "stacks/stacks.h"
#include "stages/scripted.h"
#include "tasks/target.h"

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

static __always_inline __u32 call_index(__u64 task, __u64 regs, __u32 number)
{
	__u32 index = smaller(number, CALLS_PER_ABI - 1);

	return is_in_compat_call(task) ? look_inside(CALLS_PER_ABI + index, regs) : index;
}

static __always_inline void read_arguments(__u64 *args, __u64 regs, __u32 index)
{
	if (index >= CALLS_PER_ABI) {
		args[0] = FIELD32(regs, regs_compat_arg0);
		args[1] = FIELD32(regs, regs_compat_arg1);
		args[2] = FIELD32(regs, regs_compat_arg2);
		args[3] = FIELD32(regs, regs_compat_arg3);
		args[4] = FIELD32(regs, regs_compat_arg4);
		args[5] = FIELD32(regs, regs_compat_arg5);
	} else {
		args[0] = FIELD64(regs, regs_arg0);
		args[1] = FIELD64(regs, regs_arg1);
		args[2] = FIELD64(regs, regs_arg2);
		args[3] = FIELD64(regs, regs_arg3);
		args[4] = FIELD64(regs, regs_arg4);
		args[5] = FIELD64(regs, regs_arg5);
	}
}

static __always_inline void save_arguments(struct task_state *state, __u64 regs)
{
	read_arguments(state->args, regs, state->call_index);
	state->sp = FIELD64(regs, regs_sp);
}

/* Completes the entry whose plan has run. Its time is taken last, to keep the capture out of the duration. */
static __always_inline struct enter_record *
fill_entry(struct scratch *scratch, struct task_state *state, __u64 regs, __s32 number, __u8 flags, __u32 service)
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
	record->service = service;
	fill_header(&record->header, RECORD_ENTER, state);
	stamp_entry(state, &record->header);
	open_account(state, record->header.time);
	return record;
}

static __always_inline bool is_selected(const struct task_state *state, const struct call_plan *plan, __u64 task)
{
	return plan && plan->flags & CALL_SELECTED && is_target(state, task) &&
	       (!(state->flags & TASK_BEFORE_EXEC) || plan->flags & CALL_EXECUTES);
}

/* Whether the call's entry is to wait for the filter's verdict. */
static __always_inline bool is_to_defer(const struct task_state *state, const struct call_plan *plan)
{
	if (!IS_SET(CONFIG_DEFERS_ENTRIES) || !(state->sifted & SIFTED_UNDECIDED))
		return false;
	/* A deferred call's stack is taken at its exit, and must be the same there. A script's hook could not release it. */
	return !(plan->flags & (CALL_EXECUTES | CALL_RESTORES_REGISTERS | CALL_SCRIPTED)) &&
	       !(event_config.call_stacks.flags & STACK_OF_KERNEL);
}

/* Sends or defers the entry that a plan has left in the scratch. */
static __always_inline int deliver_entry(struct task_state *state, struct scratch *scratch, __u64 regs, __u32 flags)
{
	if (ONLY_COUNTS || !state || !scratch)
		return 0;
	state->incomplete = !!(scratch->flags & SCRATCH_INCOMPLETE);
	struct enter_record *record = fill_entry(scratch, state, regs, state->number, flags | (state->incomplete ? ENTER_INCOMPLETE : 0), service_of(scratch->task));

	if (IS_SET(CONFIG_DEFERS_ENTRIES) && scratch->flags & SCRATCH_TO_DEFER && defer_entry(scratch))
		state->stage = STAGE_DEFERRED;
	else if (EMIT_OF_CALL(scratch, record, WRITER_OF_ENTRIES, !(flags & ENTER_LATE)))
		state->stage = STAGE_SENT;
	else
		lose_call(state);
	return 0;
}

ON_EVERY_CALL int deliver_timely_entry(struct task_state *state, struct scratch *scratch, __u64 regs)
{
	return deliver_entry(state, scratch, regs, 0);
}

/* Global, for the stack's sake. */
__noinline int deliver_late_entry(struct task_state *state, struct scratch *scratch, __u64 regs)
{
	return deliver_entry(state, scratch, regs, ENTER_LATE);
}

/* Captures the entry of a selected call, whose arguments are saved. */
static __always_inline void enter_call(struct task_state *state, __u32 scratch_index, __u64 regs, __u32 flags)
{
	const struct call_plan *plan = plan_at(state->call_index);
	struct scratch *scratch = own_scratch(scratch_index, bpf_get_current_task());

	if (!plan || !scratch)
		return;
	state->sequence++;
	state->off_cpu = 0;
	scratch->flags = flags & ENTER_LATE ? SCRATCH_LATE : is_to_defer(state, plan) ? SCRATCH_TO_DEFER : 0;
	if (flags & ENTER_LATE) {
		if (plan->at_entry)
			run_plan(scratch, state, plan->at_entry);
		deliver_late_entry(state, scratch, regs);
	} else {
		if (plan->at_entry)
			run_plan_of_entry(scratch, state, plan->at_entry);
		deliver_timely_entry(state, scratch, regs);
	}
}

/* Opens the call at `state->call_index`. Returns whether its entry is to be captured. */
ON_EVERY_CALL int admit_call(struct task_state *state, __u64 task, __u64 regs, __s32 number)
{
	if (!state)
		return false;
	KEEP_ARGUMENT(regs);
	open_call(state, task, number);
	if (!is_selected(state, plan_at(state->call_index), task))
		return false;
	if (!ONLY_COUNTS)
		save_arguments(state, regs);
	return !sieve || sift_entry(state, task, number);
}

SEC("raw_tp/sys_enter")
int sysbeam_enter(__u64 *context)
{
	__s32 number = number_in(context);

	if (!is_watched(number) || is_dropped(SKIPPED_ENTRY))
		return PASS_ON;
	__u64 task = bpf_get_current_task();
	struct task_state *state = state_of(bpf_get_current_task_btf(), task);

	if (!state)
		return PASS_ON;
	__u64 regs = registers_of_call(context);

	state->call_index = call_index(task, regs, number);
	if (IS_SET(CONFIG_MAY_SKIP) && has_plan_flag(state, CALL_SCRIPT_ENTERS)) {
		witness_entry(state);
		return PASS_ON;
	}
	if (!admit_call(state, task, regs, number) || ONLY_COUNTS)
		return PASS_ON;
	enter_call(state, SCRATCH_OF_ENTRIES, regs, 0);
	send_call_stack(context, state);
	return PASS_ON;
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

/* With a signal, seccomp leaves the call's number where the result would be. */
static __always_inline bool has_no_result(__u64 task, __s32 number, __s64 result)
{
	return result == number && is_pending(task, SIGSYS);
}

/* Not if the call has changed its number, since the script's tracepoint may then never fire. */
static __always_inline bool script_ends_call(const struct task_state *state, __u64 task, __u64 regs, __s32 number)
{
	return has_plan_flag(state, CALL_SCRIPT_EXITS) && call_index(task, regs, number) == state->call_index;
}

/* What remains to be done at an exit, besides its `exit_flag`s. SEND_STACK is set whenever a record goes ahead of it. */
enum { SEND_ENTRY = 1 << 16, SEND_STACK = 1 << 17, STAY_IN_CALL = 1 << 18 };

/*
 * An exit without an entry is that of a call that seccomp refused or that was under way at
 * the attach, and its arguments are still in the registers; or a new task's first return.
 * Global, for the stack's sake.
 */
__noinline int judge_late_exit(struct task_state *state, __u64 task, __u64 regs, __s32 number, __s64 result)
{
	if (!state)
		return STAY_IN_CALL;
	catch_up_with_exec(state, task);
	state->call_index = call_index(task, regs, number);
	const struct call_plan *plan = plan_at(state->call_index);

	if (!plan || number == -1 || (plan->flags & (CALL_FORKS | CALL_EXECUTES) && result == 0))
		return 0;
	if (!is_selected(state, plan, task) || !can_enter_late(state, task))
		return 0;
	__u32 left = admit_call(state, task, regs, number) ? SEND_ENTRY | SEND_STACK : 0;

	state->sifted &= SIFTED_WANTED;
	/* Only user space can judge a call that has no result. */
	if (has_no_result(task, number, result))
		return left | EXIT_NO_RESULT;
	if (dies_in_call(task, result))
		return left | STAY_IN_CALL;
	return !sieve || (state->sifted && sift_exit(state, task, result, true)) ? left : 0;
}

/* Sends the exit that a plan has left in the scratch. */
static __always_inline int deliver_exit(struct task_state *state, struct scratch *scratch, __u32 flags, bool may_take_lane)
{
	if (ONLY_COUNTS || !state || !scratch)
		return 0;
	struct exit_record *record = FIXED_PART(scratch, struct exit_record);

	*record = (struct exit_record){
		{ 0, RECORD_EXIT, bpf_get_smp_processor_id(), state->ended, state->pid, state->tid },
		state->sequence, flags, scratch->registers[REGISTER_RESULT], state->off_cpu,
	};
	if (!EMIT_OF_CALL(scratch, record, WRITER_OF_EXITS, may_take_lane))
		lose_call(state);
	return 0;
}

ON_EVERY_CALL int deliver_own_exit(struct task_state *state, struct scratch *scratch, __u32 left)
{
	return scratch && deliver_exit(state, scratch, left & EXIT_NO_RESULT, !(left & SEND_STACK) && !(scratch->flags & SCRATCH_FLUSHED));
}

static __always_inline void exit_call(struct task_state *state, __s64 result, __u32 left)
{
	const struct call_plan *plan = plan_at(state->call_index);
	struct scratch *scratch = own_scratch(SCRATCH_OF_EXITS, bpf_get_current_task());

	if (!plan || !scratch)
		return lose_call(state);
	/* A filter or a count has taken the time already. */
	if (!sieve || !(state->sifted & SIFTED_TIMED))
		state->ended = bpf_ktime_get_ns();
	if (IS_SET(CONFIG_WHY) && !send_evidence(scratch, state, result))
		return lose_call(state);
	scratch->registers[REGISTER_RESULT] = result;
	if (state->incomplete) {
		/* The kernel has most likely faulted the memory in by now. */
		scratch->flags |= SCRATCH_LATE | SCRATCH_RETRY;
		run_plan(scratch, state, plan->at_entry);
		refer_to_files(scratch, state);
		scratch->flags &= SCRATCH_LOST | SCRATCH_FLUSHED;
	}
	if (plan->at_exit && !(left & EXIT_NO_RESULT))
		run_plan(scratch, state, plan->at_exit);
	deliver_own_exit(state, scratch, left);
}

/* Takes the exit of an open call, and gives the filter and the counts their turn. */
ON_EVERY_CALL int judge_exit(struct task_state *state, __u64 task, __s32 number, __s64 result)
{
	if (!state)
		return STAY_IN_CALL;
	check_own_exit(state, task, number, result);
	if (state->stage == STAGE_SILENT && !(sieve && state->sifted))
		return 0;
	if (!is_running())
		return STAY_IN_CALL;
	/* The line comes with the thread's end. */
	__u32 dying = dies_in_call(task, result) ? STAY_IN_CALL : 0;
	bool is_wanted = dying || !(sieve && state->sifted) || sift_exit(state, task, result, true);

	if (IS_SET(CONFIG_WITHDRAWS) && !is_wanted && state->stage == STAGE_SENT)
		take_back(state);
	if (!IS_SET(CONFIG_DEFERS_ENTRIES) || state->stage != STAGE_DEFERRED)
		return dying;
	release_entry(state, is_wanted);
	return dying | SEND_STACK;
}

SEC("raw_tp/sys_exit")
int sysbeam_exit(__u64 *context)
{
	__s32 number = IS_CLASSIC ? number_in(context) : call_number(CONTEXT_WORD(context, 0));

	/* After any call: tracepoints and io_uring's requests fill the ring too. */
	if (IS_SET(CONFIG_LOSSLESS) && is_running())
		hold_back_if_full(bpf_get_current_task());
	if (!is_watched(number) || is_dropped(SKIPPED_EXIT))
		return PASS_ON;
	struct task_state *state = state_of(bpf_get_current_task_btf(), bpf_get_current_task());

	if (!state)
		return PASS_ON;
	__s64 result = IS_CLASSIC ? CONTEXT_WORD(context, 2) : CONTEXT_WORD(context, 1);
	__u64 regs = registers_of_call(context);

	if (IS_SET(CONFIG_MAY_SKIP) && has_plan_flag(state, CALL_SCRIPTED) &&
	    witness_exit(state, bpf_get_current_task(), script_ends_call(state, bpf_get_current_task(), regs, number)))
		return PASS_ON;
	__u32 left = state->stage == STAGE_OUTSIDE ? judge_late_exit(state, bpf_get_current_task(), regs, number, result) :
						     judge_exit(state, bpf_get_current_task(), number, result);

	if (!ONLY_COUNTS && left & SEND_ENTRY)
		enter_call(state, SCRATCH_OF_EXITS, regs, ENTER_LATE);
	if (!ONLY_COUNTS && left & SEND_STACK)
		send_call_stack(context, state);
	if (left & STAY_IN_CALL)
		return PASS_ON;
	if (send_stack_of_growth(context, state, result))
		left |= SEND_STACK;
	if (!ONLY_COUNTS && state->stage == STAGE_SENT)
		exit_call(state, result, left);
	state->stage = STAGE_OUTSIDE;
	return PASS_ON;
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
