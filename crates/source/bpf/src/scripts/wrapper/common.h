/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * What runs inside a script's perf_event_output shares 512 bytes of stack with the script, and
 * older kernels charge 32 for each function. So these call none, and build records in a scratch.
 */
#pragma once

#include "calls/calls.h"
#include "hook.h"

const volatile struct hook hook SEC(".rodata.hook");

/* The state of a task that has been admitted. */
static __always_inline struct task_state *admitted_state(void)
{
	return bpf_task_storage_get(&tasks, bpf_get_current_task_btf(), 0, 0);
}

static __always_inline struct scratch *claim_scratch_inline(void)
{
	__u32 found = SCRATCHES_PER_CPU;

#pragma unroll
	for (int i = 0; i < SHARED_SCRATCHES; i++) {
		if (try_scratch(i, &found) == LOOP_DONE)
			break;
	}
	struct scratch *scratch = scratch_at(found);

	if (scratch)
		start_record(scratch, bpf_get_current_task());
	return scratch;
}
