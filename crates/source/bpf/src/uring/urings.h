/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * Notices the runs of io_uring's hooks that the kernel has skipped. A request is known only by
 * its address, which the next one reuses at once, often with the same user_data. But a ring
 * numbers its submissions and its completions, so a skip leaves a gap in those numbers.
 *
 * A completion can be that of a later request only if that one's submission was missed, and
 * the earlier one has ended unseen: silently, or with a completion that was missed too.
 *
 * The kernel makes one submission at a time on a ring, and one completion.
 */
#pragma once

#include "request_entry.h"
#include "request_state.h"
#include "ring/ring.h"

#define MAX_URINGS 4096
#define BPF_MAP_TYPE_LRU_HASH 9

/* The target's rings, by their address. No hook tells when one is freed. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_URINGS);
	__type(key, __u64);
	__type(value, struct uring);
} urings SEC(".maps");

static __always_inline struct uring *uring_at(__u64 ring)
{
	return bpf_map_lookup_elem(&urings, &ring);
}

/* Global, for the stack's sake. */
__noinline int add_uring(__u64 ring)
{
	/* With this, serials are above those of every ring that was forgotten. */
	__u64 now = bpf_ktime_get_ns();
	struct uring uring = { .serial = now, .head = FIELD32(ring, io_queue_head) };

	bpf_map_update_elem(&urings, &ring, &uring, 0);
	return 0;
}

/* Such a ring numbers each batch from 0, so a batch can be missed without a gap. */
static __always_inline bool rewinds(__u64 ring)
{
	return FIELD32(ring, io_ring_flags) & IORING_SETUP_SQ_REWIND;
}

static __always_inline void follow_chain(struct uring *uring, __u64 ring)
{
	__u64 entry = uring->entry, flags = entry_flags(entry);
	__u32 chain = FIELD64(ring, io_ring_chain) ? uring->chain_after : 0;

	chain |= flags / IOSQE_IO_DRAIN % 2 * CHAIN_MAY_FILL | flags / IOSQE_CQE_SKIP_SUCCESS % 2 * CHAIN_MAY_BE_SILENT;
	uring->chain = chain;
	uring->chain_after = entry ? chain | !leaves_memory_alone(entry) * CHAIN_MAY_FILL : ~0;
}

/* Takes the ring's next submission, and returns how many were missed before it. Global, to be verified once. */
__noinline int follow_submission(struct uring *uring, __u64 request)
{
	if (!uring)
		return 0;
	__u64 ring = FIELD64(request, io_request_ring);
	__u32 head = FIELD32(ring, io_queue_head);
	__s32 missed = head - uring->head - 1;

	find_entry(&uring->entry, request, 1);
	/* In a queue of mixed sizes, an entry can take two places. */
	if (!uring->entry) {
		find_entry(&uring->entry, request, 2);
		missed -= missed > 0;
	}
	/* A new ring at this address. One that was just added has a head that seems not to have moved. */
	if (missed < 0 && (!uring->born || !rewinds(ring))) {
		uring->born = uring->serial;
		uring->tail = FIELD32(ring, io_completed_tail);
		uring->chain_after = ~0;
	}
	if (missed > 0) {
		uring->submission_missed = uring->serial;
		uring->chain_after = ~0;
	}
	uring->head = uring->head_at_completion = head;
	uring->serial++;
	follow_chain(uring, ring);
	return missed > 0 ? missed : 0;
}

static __always_inline void follow_completion(struct uring *uring, __u64 ring, __u32 flags)
{
	__u32 tail = FIELD32(ring, io_completed_tail);
	/* In a queue of mixed sizes, a large one takes two places, and may need one as padding. */
	__s32 most_places = flags & IORING_CQE_F_32 ? 3 : 1;

	if ((__s32)(tail - uring->tail) > most_places)
		uring->completion_missed = uring->serial;
	uring->tail = tail;
	if (is_running())
		uring->head_at_completion = FIELD32(ring, io_queue_head);
}

/* Whether a completion on `ring` for the request's address is certainly the request's own. */
static __always_inline bool is_own_completion(const struct request_facts *facts, const struct uring *uring, __u64 ring)
{
	if (facts->uring != ring || facts->serial <= uring->born)
		return false;
	if (!(facts->traits & TRAIT_MAY_BE_SILENT) && facts->serial > uring->completion_missed)
		return true;
	return facts->serial > uring->submission_missed && FIELD32(ring, io_queue_head) == uring->head && !rewinds(ring);
}

/* Whether a request whose address `ring` now reuses has certainly posted no last completion. */
static __always_inline bool has_ended_silently(const struct request_facts *facts, __u64 ring)
{
	const struct uring *uring = uring_at(facts->uring);

	if (!uring || !(facts->traits & TRAIT_MAY_BE_SILENT) || facts->serial <= uring->completion_missed)
		return false;
	return facts->uring != ring || (__s32)(FIELD32(ring, io_completed_tail) - uring->tail) <= 0;
}
