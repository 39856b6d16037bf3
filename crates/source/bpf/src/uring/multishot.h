/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* Finds a multishot request by its ring and user_data: before its last completion, the kernel tells no more. */
#pragma once

#include "request_state.h"
#include "ring/ring.h"

#define MAX_REQUESTS 32768

struct tag {
	__u64 uring;
	__u64 user_data;
};

/* Sums over the requests that have one tag. So while there is only one, this has its address. */
struct bearers {
	__u64 addresses;
	__u32 count;
	__u32 wanted;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_REQUESTS);
	__type(key, struct tag);
	__type(value, struct bearers);
} multishots SEC(".maps");

static __always_inline const struct bearers *bearers_of(__u64 uring, __u64 user_data)
{
	struct tag tag = { uring, user_data };

	return bpf_map_lookup_elem(&multishots, &tag);
}

/* Adds a multishot request to its tag's bearers, or with a `change` of -1 takes it out. Global, to be verified once. */
__noinline int list_multishot(struct request_facts *facts, __u64 address, __s64 change)
{
	if (!facts || !(facts->traits & TRAIT_MULTISHOT))
		return 0;
	struct tag tag = { facts->uring, facts->user_data };
	struct bearers *known = bpf_map_lookup_elem(&multishots, &tag), sums = {};

	if (known)
		sums = *known;
	sums.addresses += change * address;
	sums.count += change;
	sums.wanted += change * (facts->traits & TRAIT_WANTED);
	if ((__s32)sums.count <= 0)
		bpf_map_delete_elem(&multishots, &tag);
	else if (bpf_map_update_elem(&multishots, &tag, &sums, 0))
		count_uncertain();
	return 0;
}
