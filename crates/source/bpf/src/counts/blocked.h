/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* A walk over all tasks for the calls that have not returned, and so are in no count. */
#pragma once

#include "tasks/attach.h"

/* The time at which the thread entered the call that is to be counted next, or 0. */
static __always_inline __u64 open_since(const volatile struct task_state *state)
{
	__u64 entered = state->entered;

	/* A call is sifted a moment before it gets its time. Until then `entered` is the last call's. */
	return state->stage != STAGE_OUTSIDE && state->sifted & SIFTED_TIMED && entered > state->ended ? entered : 0;
}

/* Whether a sleeping thread is still in the call that it was in at the attach. */
static __always_inline bool waits_since_attach(const struct task_state *state, __u64 task)
{
	if (state->stage != STAGE_OUTSIDE || state->entered || state->ended || state->flags & (TASK_BEFORE_EXEC | TASK_ADOPTED))
		return false;
	/* The registers of a stopped task are of a call that is over. A sleeping task is on no CPU. */
	return !(FIELD64(task, task_job_control) & (JOBCTL_STOPPED | JOBCTL_TRACED)) && !IS_SET(CONFIG_BY_CPU) && is_in_scope(task);
}

/* The filter is left to user space, which can judge a call that has no result yet. */
SEC("iter/task")
int sysbeam_blocked(struct task_walk *context)
{
	struct task_struct *task = context->task;

	if (!task)
		return 0;
	__u64 address = address_of(task);

	if (FIELD32(address, task_flags) & (PF_EXITING | PF_KTHREAD | PF_IO_WORKER))
		return 0;
	struct task_state *state = state_of(task, address);

	if (!state || state->flags & (TASK_EXCLUDED | TASK_GONE))
		return 0;
	__u64 regs = address_of((void *)bpf_task_pt_regs(task)), entered = open_since(state);
	__s32 number = call_number(regs);
	__u32 index = call_index(address, regs, number);
	const struct call_plan *plan = plan_at(index);
	bool is_asleep = FIELD32(address, task_run_state) != TASK_RUNNING;

	if (number < 0 || !plan || !(plan->flags & CALL_SELECTED))
		return 0;
	/* If its exit may have been skipped, the call may be long over. Falling asleep is one switch. */
	if (entered ? number != state->number || may_have_missed(state, address, 1 + is_asleep) :
		      !is_asleep || !waits_since_attach(state, address))
		return 0;
	struct blocked_record record = {
		.entry = {
			.header = { sizeof(record), RECORD_BLOCKED, 0, entered, state->pid, state->tid },
			.number = number,
			.abi = index >= CALLS_PER_ABI ? config.compat_abi : config.native_abi,
			.flags = entered ? 0 : ENTER_UNDER_WAY,
			.service = service_of(address),
		},
		.seen = bpf_ktime_get_ns(),
	};

	read_arguments(record.entry.args, regs, index);
	copy_comm(record.entry.comm, address);
	/* If it has moved on meanwhile, what was read may be a mixture of two calls. */
	if (open_since(state) == entered && call_number(regs) == number)
		bpf_seq_write(context->meta->file, &record, sizeof(record));
	return 0;
}
