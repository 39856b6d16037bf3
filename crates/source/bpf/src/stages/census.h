/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* A walk over all tasks, for what no hook will come to report: calls that hang, and unseen deaths. */
#pragma once

#include "stages.h"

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
	if (IS_SET(CONFIG_DEFERS_ENTRIES) && state->stage == STAGE_DEFERRED)
		hand_over_entry(context->meta->file, task, now->overdue_before);
	return 0;
}
