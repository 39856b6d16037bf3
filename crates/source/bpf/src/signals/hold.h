/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * The kernel's half of a lossless trace. The other is in the live crate's ptrace/holder.rs.
 *
 * A ptraced thread stops for every signal that it does not block, even an ignored one. So a thread
 * is held with the signal that would mean least to it if the keeper were killed just then.
 */
#pragma once

#include "tasks/target.h"

#define SIGCHLD 17
#define SIGCONT 18
#define SIGSTOP 19
#define SIGURG 23
#define SIGWINCH 28
/* The C library's own, which it does not let a program block. Its handler ignores other senders. */
#define SIGSETXID 33
#define SIG_DFL 0
#define SIG_IGN 1
#define SIGNAL_BIT(signal) (1ULL << ((signal) - 1))
/* How much fuller the ring must be for a SIGSTOP: most threads block all signals only for a moment. */
#define LAST_RESORT_MARGIN (2 << 20)
#define MAX_THREADS (1 << 22)

static __always_inline __u64 handler_of(__u64 task, int signal)
{
	return kernel_u64(AT(FIELD64(task, task_handlers), handlers_actions) + (signal - 1) * OFFSET(action_size));
}

/* Returns 0 if the thread blocks them all. `SignalSets` in holder.rs must agree. */
static __always_inline int harmless_signal(__u64 task, __u64 blocked)
{
	if (!(blocked & SIGNAL_BIT(SIGURG)) && handler_of(task, SIGURG) <= SIG_IGN)
		return SIGURG;
	if (!(blocked & SIGNAL_BIT(SIGWINCH)) && handler_of(task, SIGWINCH) <= SIG_IGN)
		return SIGWINCH;
	if (!(blocked & SIGNAL_BIT(SIGSETXID)) && handler_of(task, SIGSETXID) != SIG_DFL)
		return SIGSETXID;
	return blocked & SIGNAL_BIT(SIGCHLD) ? 0 : SIGCHLD;
}

/* The keeper swallows the others. These it cannot tell from what a socket or a terminal sends. */
static __always_inline bool is_passed_on(int signal)
{
	return signal == SIGURG || signal == SIGWINCH;
}

struct pending_search {
	__u64 head;
	__u64 node;
	__u64 pending;
};

static long add_pending_of_next_thread(__u64 index, struct pending_search *search)
{
	search->node = kernel_u64(search->node);
	if (!search->node || search->node == search->head)
		return LOOP_DONE;
	search->pending |= FIELD64(search->node - OFFSET(task_thread_node), task_pending);
	return LOOP_AGAIN;
}

/* Sending a SIGSTOP discards every SIGCONT that is pending in the process. */
static __always_inline bool has_pending_sigcont(__u64 task)
{
	__u64 group = FIELD64(task, task_signal), head = AT(group, signal_threads);
	struct pending_search search = { head, head };

	bpf_loop(MAX_THREADS, add_pending_of_next_thread, &search, 0);
	return (search.pending | FIELD64(group, signal_pending)) & SIGNAL_BIT(SIGCONT);
}

/* Global, to keep its stack out of the callers'. */
__noinline int hold_back(__u64 task, __u64 excess)
{
	__u64 blocked = FIELD64(task, task_blocked);

	/* That signal's handler could come first, and block ours. */
	if (FIELD64(task, task_pending) & ~blocked)
		return 0;
	int signal = harmless_signal(task, blocked);

	if (!signal) {
		if (excess >= LAST_RESORT_MARGIN && !has_pending_sigcont(task))
			bpf_send_signal_thread(SIGSTOP);
		return 0;
	}
	struct task_state *state = bpf_task_storage_get(&tasks, bpf_get_current_task_btf(), 0, 0);

	if (!bpf_send_signal_thread(signal) && state && is_passed_on(signal))
		state->flags |= TASK_HELD;
	return 0;
}

/* Whether the signal that the thread takes is only a hold. */
static __always_inline bool ends_hold(struct task_state *state, int signal)
{
	if (!(state->flags & TASK_HELD) || !is_passed_on(signal))
		return false;
	state->flags &= ~TASK_HELD;
	return true;
}

/* Makes the current thread wait before its next call, if the ring is filling up. */
static __always_inline void hold_back_if_full(__u64 task)
{
	struct status *now = get_status();
	void *own_ring = ring_of_cpu();

	if (!now || !own_ring)
		return;
	__s64 excess = bpf_ringbuf_query(own_ring, BPF_RB_AVAIL_DATA) - now->hold_at;

	if (excess >= 0 && FIELD32(task, task_ptraced) && visible_id(FIELD64(task, task_parent)) == now->keeper)
		hold_back(task, excess);
}
