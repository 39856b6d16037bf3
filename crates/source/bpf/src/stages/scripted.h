/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * Calls that a user's script has taken over. The tracer's hooks still run at both ends, before or
 * after the script's: the kernel chooses. So whichever sees an exit first leaves a note, and the
 * other takes it. That tells a call that the script has ended from one that it never saw begin,
 * which the tracer shows itself. It also makes the tracer a witness of the script's skipped runs.
 * A trace with scripts always has CONFIG_MAY_SKIP, so other traces do without this code.
 */
#pragma once

#include "stages.h"

enum { SEEN_BY_NEITHER, SEEN_BY_TRACER, SEEN_BY_SCRIPT };

/* Before a later call's hook. If the tracer's note is still there, the script has missed the exit. */
static __always_inline void settle_last_exit(struct task_state *state)
{
	if (state->exit_seen_by == SEEN_BY_TRACER) {
		abandon_call(state);
		state->stage = STAGE_OUTSIDE;
	}
	state->exit_seen_by = SEEN_BY_NEITHER;
}

/* In the tracer's hook, at an entry that is the script's to send. */
static __always_inline void witness_entry(struct task_state *state)
{
	settle_last_exit(state);
	state->script_is_due = true;
}

/* In the script's hook, at the exit of an open call. */
static __always_inline void close_scripted_call(struct task_state *state)
{
	state->stage = STAGE_OUTSIDE;
	state->exit_seen_by = state->exit_seen_by == SEEN_BY_TRACER ? SEEN_BY_NEITHER : SEEN_BY_SCRIPT;
}

/* In the tracer's hook at an exit. Returns whether it has no more to do. Global, for the stack's sake. */
__noinline int witness_exit(struct task_state *state, __u64 task, __u32 is_scripts_to_end)
{
	if (!state)
		return true;
	KEEP_ARGUMENT(task);
	bool was_due = state->script_is_due, has_ended = state->exit_seen_by == SEEN_BY_SCRIPT;

	state->script_is_due = false;
	settle_last_exit(state);
	if (state->stage != STAGE_OUTSIDE) {
		state->exit_seen_by = is_scripts_to_end ? SEEN_BY_TRACER : SEEN_BY_NEITHER;
		return is_scripts_to_end;
	}
	if (was_due && !has_ended && is_target(state, task))
		count_missed_entry();
	return was_due || has_ended;
}
