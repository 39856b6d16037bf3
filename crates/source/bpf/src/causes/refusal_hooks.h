/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* Notes what the kernel refuses a thread during a call. refusals.h sends it. */
#pragma once

#include "tasks/target.h"

/* The current thread's notes, without those of earlier calls. */
static __always_inline struct refusal_notes *notes_of_call(void)
{
	struct task_state *state = bpf_task_storage_get(&tasks, bpf_get_current_task_btf(), 0, 0);

	if (!state || state->stage == STAGE_OUTSIDE)
		return 0;
	if (state->refusals.began != state->account.began) {
		state->refusals.began = state->account.began;
		state->refusals.capabilities = 0;
	}
	return &state->refusals;
}

SEC("raw_tp/cap_capable")
int sysbeam_capable(__u64 *context)
{
	/* The kernel also asks about other tasks' credentials. */
	if (!(int)context[4] || context[0] != FIELD64(bpf_get_current_task(), task_cred))
		return 0;
	struct refusal_notes *notes = notes_of_call();

	if (notes)
		notes->capabilities |= 1ULL << (context[3] & 63);
	return 0;
}
