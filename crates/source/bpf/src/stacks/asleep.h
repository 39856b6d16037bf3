/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* The stacks of threads that sleep in a call, taken by a walk that neither wakes nor stops them. */
#pragma once

#include "sieve/deferred.h"
#include "stacks.h"
#include "tasks/target.h"

#define TASK_RUNNING 0

static __always_inline __u64 run_queue_of(__u64 task)
{
	return FIELD64(FIELD64(task, task_queue), queue_of_cpu);
}

/*
 * Milliseconds since a sleeping task last ran, or 0 if that is unknown. The scheduler notes the time
 * by a clock of that CPU's, which leaves out interrupts. Only a busy CPU's clock is up to date.
 */
static __always_inline __u32 time_asleep(__u64 task)
{
	if (OFFSET(task_queue) == ABSENT || OFFSET(queue_of_cpu) == ABSENT || OFFSET(task_last_ran) == ABSENT ||
	    OFFSET(run_queue_clock) == ABSENT || OFFSET(run_queue_task_clock) == ABSENT)
		return 0;
	__u64 queue = run_queue_of(task);
	__u64 left = FIELD64(task, task_last_ran) + FIELD64(queue, run_queue_clock) - FIELD64(queue, run_queue_task_clock);
	__s64 asleep = FIELD64(run_queue_of(bpf_get_current_task()), run_queue_clock) - left;

	return asleep > 0 ? smaller((__u64)asleep / 1000000, ~0U) : 0;
}

/* A claimed workspace with the task's stack record, if stacks are wanted and there is one to claim. */
static __always_inline struct workspace *take_sleeping_stack(struct task_struct *task, __u64 address, struct task_state *state)
{
	struct workspace *space = event_config.call_stacks.flags ? claim_workspace() : 0;

	if (!space)
		return 0;
	begin_stack(space, state, STACK_WHILE_BLOCKED);
	long size = bpf_get_task_stack(task, next_body(space), MAX_CHAIN * sizeof(__u64), 0);
	__u64 regs = address_of((void *)bpf_task_pt_regs(task));
	/* The kernel follows only the current task's frame pointers, so those need more of a copy. */
	__u64 least = event_config.call_stacks.flags & STACK_BY_CHAIN ? MAX_STACK_COPY / 2 : event_config.call_stacks.copy_size;
	struct stack_reader reader = { space, task, FIELD64(regs, regs_sp), runs_32_bit_code(regs) ? 0 : least };

	if (size > 0)
		add_payload(space, PAYLOAD_KERNEL_CHAIN, 0, size);
	if (event_config.call_stacks.flags & STACK_OF_USER) {
		add_registers(space, regs);
		add_memory_of_stack(&reader, true, address);
	}
	return space;
}

/* Whether the call's entry is in the trace, and has come without a stack. */
static __always_inline bool lacks_stack(struct task_struct *task, struct task_state *state, __u32 sequence)
{
	if (IS_SET(CONFIG_DEFERS_ENTRIES) && state->stage == STAGE_DEFERRED) {
		struct deferred *entry = bpf_task_storage_get(&deferred_entries, task, 0, 0);

		return entry && !entry->token;
	}
	bool was_seen = state->seen_asleep_in == sequence;

	state->seen_asleep_in = sequence;
	return was_seen && are_stacks_rare() && state->stage == STAGE_SENT;
}

/* Run now and then, if not every entry has a stack. */
SEC("iter.s/task")
int sysbeam_asleep(struct task_walk *context)
{
	struct task_struct *task = context->task;
	struct task_state *state = task ? bpf_task_storage_get(&tasks, task, 0, 0) : 0;

	if (!state || !is_running())
		return 0;
	__u64 address = address_of(task);
	__u32 sequence = *(volatile __u32 *)&state->sequence;

	if (state->has_stack_of == sequence || FIELD32(address, task_run_state) == TASK_RUNNING ||
	    state->flags & (TASK_BEFORE_EXEC | TASK_GONE) || !lacks_stack(task, state, sequence))
		return 0;
	struct workspace *space = take_sleeping_stack(task, address, state);

	if (!space)
		return 0;
	/* If it has moved on meanwhile, what was read may be a mixture. */
	if (*(volatile __u32 *)&state->sequence == sequence && FIELD32(address, task_run_state) != TASK_RUNNING &&
	    state->stage != STAGE_OUTSIDE && emit_workspace(space))
		state->has_stack_of = sequence;
	release_workspace(space);
	return 0;
}
