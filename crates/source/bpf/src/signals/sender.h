/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* The ids of a signal's sender, as the receiver's namespaces have them. */
#pragma once

#include "base.h"

/* A user namespace's map has room for so many ranges in itself, and points to more. */
#define INLINE_RANGES 5
#define MAX_RANGES 340

/* The id of the sender's process, or 0 if the receiver cannot see it. */
static __always_inline __u32 pid_seen_by(__u64 receiver, __u64 sender)
{
	__u64 own = FIELD64(receiver, task_pid), other = FIELD64(FIELD64(sender, task_leader), task_pid);
	__u32 level = FIELD32(own, pid_level);
	__u64 place = OFFSET(pid_numbers) + level * OFFSET(upid_size);

	if (FIELD32(other, pid_level) < level || FIELD64(other + place, upid_namespace) != FIELD64(own + place, upid_namespace))
		return 0;
	return FIELD32(other + place, upid_number);
}

struct uid_search {
	__u64 ranges;
	__u32 in_kernel;
	__u32 found;
};

static long try_uid_range(__u64 index, struct uid_search *search)
{
	__u64 range = search->ranges + (__u32)index * OFFSET(uid_range_size);
	__u32 place = search->in_kernel - FIELD32(range, uid_range_in_kernel);

	if (place >= FIELD32(range, uid_range_count))
		return LOOP_AGAIN;
	search->found = FIELD32(range, uid_range_first) + place;
	return LOOP_DONE;
}

/* The sender's real user. */
static __always_inline __u32 uid_seen_by(__u64 receiver, __u64 sender)
{
	__u64 users = FIELD64(FIELD64(receiver, task_cred), cred_namespace);
	__u32 count = FIELD32(users, uid_map_count);
	struct uid_search search = {
		.ranges = count <= INLINE_RANGES ? AT(users, uid_map_ranges) : FIELD64(users, uid_map_more),
		.in_kernel = FIELD32(FIELD64(sender, task_cred), cred_uid),
		.found = config.unmapped_uid,
	};

	bpf_loop(smaller(count, MAX_RANGES), try_uid_range, &search, 0);
	return search.found;
}
