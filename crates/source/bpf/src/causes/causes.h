/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* Sends what is known of why a call was slow or failed, just before its exit. */
#pragma once

#include "account.h"
#include "refusals.h"
#include "descriptors.h"

/* Each feature adds its payloads here, with `commit_payload`. If none does, nothing is sent. */
static __always_inline void add_evidence(struct scratch *scratch, struct task_state *state, __s64 result)
{
	add_waits(scratch, state);
	add_refusal(scratch, state, result);
	add_descriptor_evidence(scratch, state, result);
}

/* Leaves the scratch empty again. False if the record is lost. Global, for the stack's sake. */
__noinline int send_evidence(struct scratch *scratch, struct task_state *state, __s64 result)
{
	if (!IS_SET(CONFIG_WHY) || !scratch || !state)
		return true;
	KEEP_ARGUMENT(result);
	add_evidence(scratch, state, result);
	if (!scratch->used)
		return true;
	struct why_record *record = FIXED_PART(scratch, struct why_record);

	*record = (struct why_record){
		{ 0, RECORD_WHY, bpf_get_smp_processor_id(), state->ended, state->pid, state->tid },
		state->sequence,
	};
	bool is_sent = EMIT_WITH_PAYLOADS(scratch, record);

	scratch->used = 0;
	scratch->flags |= SCRATCH_FLUSHED;
	return is_sent;
}
