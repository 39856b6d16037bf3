/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* The completions of io_uring that do not fit their queue. */
#pragma once

#include "requests.h"

#define REQ_F_CQE_SKIP IOSQE_CQE_SKIP_SUCCESS
#define MUTEX_FLAGS 7ull
#define EAGAIN 11

/* Completes a request of a batch that has ended. False if its result may not be the last. */
static __always_inline bool complete_batched(__u64 address)
{
	__s32 result = FIELD32(address, io_request_result);

	/* The kernel may try one again that has this error. */
	if (result == -EAGAIN)
		return false;
	if (!(FIELD32(address, io_request_flags) & REQ_F_CQE_SKIP) && !(FIELD32(address, io_request_result_flags) & IORING_CQE_F_NOTIF))
		complete_request(address, result, 0);
	return true;
}

struct batch_walk {
	__u64 link;
	__u64 user_data;
	__u64 is_among;
	struct uring *uring;
};

static long walk_batch(__u64 index, struct batch_walk *walk)
{
	__u64 address = walk->link - OFFSET(io_request_batch);

	walk->is_among |= FIELD64(address, io_request_user_data) == walk->user_data;
	if (!complete_batched(address))
		walk->uring->completion_missed = walk->uring->serial;
	walk->link = kernel_u64(walk->link);
	return walk->link ? LOOP_AGAIN : LOOP_DONE;
}

/*
 * A completion does not fit the queue of `ring`, and waits beside it. The kernel gives no address,
 * but it is going through a batch of requests that have all ended, so these are completed at once.
 */
static __always_inline int overflow(__u64 ring, __u64 user_data)
{
	struct batch_walk walk = { FIELD64(ring, io_ring_batch), user_data, false, uring_at(ring) };
	struct uring *uring = walk.uring;

	if (!uring)
		return 0;
	uring->tail++;
	if (walk.link && (FIELD64(ring, io_ring_holder) & ~MUTEX_FLAGS) == bpf_get_current_task()) {
		if (uring->overflowed_batch == walk.link && uring->overflowed_at == uring->serial)
			return 0;
		uring->overflowed_batch = walk.link;
		uring->overflowed_at = uring->serial;
		bpf_loop(MAX_REQUESTS, walk_batch, &walk, 0);
	}
	/* Older kernels complete some requests outside a batch. */
	if (!walk.is_among)
		uring->completion_missed = uring->serial;
	return 0;
}

SEC("raw_tp/io_uring_cqe_overflow")
int sysbeam_spilled(__u64 *context)
{
	if (is_dropped(SKIPPED_OTHER))
		return PASS_ON;
	overflow(IS_CLASSIC ? CONTEXT_WORD(context, 1) : CONTEXT_WORD(context, 0),
		 IS_CLASSIC ? CONTEXT_WORD(context, 2) : CONTEXT_WORD(context, 1));
	return PASS_ON;
}
