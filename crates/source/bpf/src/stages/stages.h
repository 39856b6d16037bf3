/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * The state machine of a traced thread, as ARCHITECTURE.md draws it. The kernel can skip any hook,
 * so no hook trusts that the one before it has run. Each begins with a function from here, which
 * makes up for what was missed: by giving up a call and counting it, never by guessing.
 *
 *   skipped               noticed by                          costs
 *   entry                 the exit: can_enter_late            the call
 *   exit                  open_call, check_open_call          the call
 *   exit and next entry   the exit: check_own_exit            both calls
 *   entry and exit        user space, in the kernel's count   the call
 *   a script's end        the tracer's hook: scripted.h       the call
 *   fork                  the hook at the child's wake-up     nothing
 *   exec                  the next hook: catch_up_with_exec   the call of execve
 *   end of the thread     the census, or its freeing: bury    the thread's last line
 */
#pragma once

#include "sieve/deferred.h"
#include "calls/interpreter.h"
#include "skips.h"
#include "counts/tally.h"

/* Gives up a call whose end was not seen, or may not have been. Global, to be verified once. */
__noinline int abandon_call(struct task_state *state)
{
	if (!state || state->stage == STAGE_OUTSIDE)
		return 0;
	/* The census may have sent it. */
	if (state->stage == STAGE_DEFERRED)
		state->stage = STAGE_SENT;
	if (is_running()) {
		if (state->stage == STAGE_SENT)
			lose_call(state);
		if (sieve & SIEVE_COUNTS && state->sifted)
			count_uncounted(1);
	}
	state->stage = STAGE_SILENT;
	state->sifted = 0;
	return 0;
}

static __always_inline void emit_detach(struct task_state *state, __u64 task)
{
	struct task_exit_record record = {
		.flags = TASK_DETACHED | (state->stage == STAGE_SENT ? TASK_IN_CALL : 0),
		.sequence = state->sequence,
	};

	fill_header(&record.header, RECORD_TASK_EXIT, state);
	copy_comm(record.comm, task);
	emit(&record.header, sizeof(record));
}

/* What an exec does to the thread's state. Global, to be verified once. */
__noinline int become_new_program(struct task_state *state, __u64 task)
{
	if (!state)
		return 0;
	bool is_launch = state->flags & TASK_BEFORE_EXEC;

	state->exec_id = FIELD32(task, task_exec_id);
	/* A thread that execs takes over the process's id. */
	state->tid = state->pid;
	state->flags &= ~TASK_BEFORE_EXEC;
	/* The memory that the entry could not read is gone. */
	state->incomplete = false;
	forget_names(state);
	if (!IS_SET(CONFIG_DETACH_AT_EXEC) || is_launch)
		return 0;
	if (is_target(state, task))
		emit_detach(state, task);
	state->stage = STAGE_SILENT;
	state->flags |= TASK_GONE;
	count_gone(state);
	return 0;
}

/* For hooks that run in the thread itself, and not in the middle of an exec. */
static __always_inline void catch_up_with_exec(struct task_state *state, __u64 task)
{
	if (!IS_SET(CONFIG_MAY_SKIP) || state->exec_id == FIELD32(task, task_exec_id))
		return;
	abandon_call(state);
	become_new_program(state, task);
}

/* At an entry. The call is silent until a plan or a script says otherwise. */
static __always_inline void open_call(struct task_state *state, __u64 task, __s32 number)
{
	if (state->stage != STAGE_OUTSIDE)
		abandon_call(state);
	catch_up_with_exec(state, task);
	state->stage = STAGE_SILENT;
	state->sifted = 0;
	state->number = number;
	if (IS_SET(CONFIG_MAY_SKIP))
		state->exit_seen_by = 0;
	watch_for_skips(state, task);
}

/* At an exec and at the thread's end: the open call may have ended unseen. */
static __always_inline void check_open_call(struct task_state *state, __u64 task)
{
	if (state->stage != STAGE_OUTSIDE && may_have_missed(state, task, 0))
		abandon_call(state);
}

/*
 * At an exit while a call is open. It could be a later call's, if an exit and an entry were skipped
 * in between. Classic hooks are skipped both together, so that takes two context switches. Raw ones
 * take one: the exit's hook may have been out of reach already at the entry. One call may look just
 * like the next, so a doubt is enough to give it up.
 */
static __always_inline void check_own_exit(struct task_state *state, __u64 task, __s32 number, __s64 result)
{
	/* An exec that fails past its point of no return runs no hook. The thread is about to die. */
	if (IS_SET(CONFIG_MAY_SKIP) && result < 0 && has_plan_flag(state, CALL_EXECUTES) && number == state->number)
		state->exec_id = FIELD32(task, task_exec_id);
	catch_up_with_exec(state, task);
	bool is_other_call = number != state->number && !has_plan_flag(state, CALL_EXECUTES | CALL_RESTORES_REGISTERS);

	if (is_other_call || may_have_missed(state, task, IS_CLASSIC ? 2 : 1))
		abandon_call(state);
}

static __always_inline void count_missed_entry(void)
{
	if (sieve & SIEVE_COUNTS)
		count_uncounted(1);
	if (!(sieve & SIEVE_QUIET))
		count_lost();
}

/*
 * At an exit of a selected call while none is open. If seccomp refused the call, or it was under way
 * at the attach, it can still be shown. If its entry was skipped it has run since, and its memory
 * and descriptors may no longer be what it was given.
 */
static __always_inline bool can_enter_late(struct task_state *state, __u64 task)
{
	bool is_in_doubt = may_have_missed(state, task, 0);

	watch_for_skips(state, task);
	if (is_in_doubt)
		count_missed_entry();
	return !is_in_doubt;
}

/* Several hooks see a thread's end. Only the first gets true. */
static __always_inline bool claim_end(struct task_state *state)
{
	return !__sync_lock_test_and_set(&state->has_ended, 1);
}

/* Closes the books on a dead task, if the hooks at its end were skipped. Its counts are still whole. */
static __always_inline void bury(struct task_struct *task, struct task_state *state)
{
	if (state->has_ended || !claim_end(state))
		return;
	abandon_call(state);
	if ((state->counted || state->sequence) && !(state->flags & TASK_GONE) && is_running())
		count_lost();
	state->flags |= TASK_GONE;
	send_last_counts(task, state, address_of(task));
	count_gone(state);
}
