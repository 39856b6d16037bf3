/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* A walk over all tasks, for what no hook will come to report: calls that hang, and unseen deaths. */
#pragma once

#include "calls/number.h"
#include "stages.h"

#define TASK_RUNNING 0

/* A deferred entry is left behind if its call's exit was skipped. */
static __always_inline bool is_still_in_call(struct task_struct *task, const struct task_state *state, const struct status *now)
{
	if (state->skip_epoch == (__u32)now->skip_epoch)
		return true;
	return FIELD32(address_of(task), task_run_state) != TASK_RUNNING &&
	       call_number(address_of((void *)bpf_task_pt_regs(task))) == state->number;
}

SEC("iter/task")
int sysbeam_census(struct task_walk *context)
{
	struct task_struct *task = context->task;
	struct task_state *state = task ? bpf_task_storage_get(&tasks, task, 0, 0) : 0;
	struct status *now = get_status();

	if (!state || !now)
		return 0;
	if (FIELD32(address_of(task), task_exit_state)) {
		bury(task, state);
		return 0;
	}
	now->found_alive += state->counted;
	if (IS_SET(CONFIG_DEFERS_ENTRIES) && state->stage == STAGE_DEFERRED && is_still_in_call(task, state, now))
		hand_over_entry(context->meta->file, task, now->overdue_before);
	return 0;
}
