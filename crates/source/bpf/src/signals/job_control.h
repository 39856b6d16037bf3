/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* Whether a signal stops a process. No tracepoint tells, so this decides as the kernel is about to. */
#pragma once

#include "hold.h"

#define SIGTTOU 22
#define SIGNAL_STOP_STOPPED 0x1
#define SIGNAL_UNKILLABLE 0x40
#define JOBCTL_STOP_SIGMASK 0xffff
#define JOBCTL_STOP_DEQUEUED (1 << 16)
#define JOBCTL_STOPPED (1 << 26)
#define JOBCTL_TRACED (1 << 27)

struct group_search {
	__u64 link;
	__u64 has_outside_parent;
};

static long try_group_member(__u64 index, struct group_search *search)
{
	if (!search->link)
		return LOOP_DONE;
	__u64 member = search->link - OFFSET(task_group_link), parent = FIELD64(member, task_real_parent);
	__u64 own = FIELD64(member, task_signal), parents = FIELD64(parent, task_signal);
	bool is_dead = FIELD32(member, task_exit_state) && FIELD32(own, signal_thread_count) <= 1;

	search->link = kernel_u64(search->link);
	if (is_dead || FIELD32(parent, task_process_id) == 1 || FIELD64(parents, signal_group) == FIELD64(own, signal_group) ||
	    FIELD64(parents, signal_session) != FIELD64(own, signal_session))
		return LOOP_AGAIN;
	search->has_outside_parent = true;
	return LOOP_DONE;
}

/* Whether the process group lacks a parent, such as a shell, that could have it continue. */
static __always_inline bool is_orphaned(__u64 task)
{
	struct group_search search = { FIELD64(FIELD64(FIELD64(task, task_signal), signal_group), pid_group_members) };

	bpf_loop(MAX_THREADS, try_group_member, &search, 0);
	return !search.has_outside_parent;
}

/* For a signal that the task is taking. */
static __always_inline bool stops_for(__u64 task, int signal)
{
	/* A SIGCONT may have called the stop off while a debugger looked at it. */
	if (signal < SIGSTOP || signal > SIGTTOU || !(FIELD64(task, task_job_control) & JOBCTL_STOP_DEQUEUED))
		return false;
	if (signal == SIGSTOP)
		return true;
	return handler_of(task, signal) == SIG_DFL && !(FIELD32(FIELD64(task, task_signal), signal_flags) & SIGNAL_UNKILLABLE) &&
	       !is_orphaned(task);
}
