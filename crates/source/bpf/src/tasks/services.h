/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * Following cgroups by name. A new cgroup is listed as it is made, before any task can be in it, so
 * a call's own test stays one of ids. Both tracepoints fire under a lock, and are never skipped.
 */
#pragma once

#include "hashes.h"
#include "target.h"

#define SLICE_SUFFIX 0x2e736c696365 /* ".slice" */

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, __u32);
	__type(value, struct service_notices);
} service_notices SEC(".maps");

struct rule_search {
	__u64 cgroup;
	__u64 name; /* of the new cgroup */
	__u64 path; /* from `cgroup` down to the new one */
	__u32 has_left_slices;
	__u32 service;
};

static __always_inline __u64 id_of_cgroup(__u64 cgroup)
{
	return FIELD64(FIELD64(cgroup, cgroup_node), kernfs_id);
}

/* Climbs to the parent, and tries the rules that start from there. Global, as read_name is. */
__noinline int try_ancestor(struct rule_search *search)
{
	struct name name = {};

	if (!search)
		return LOOP_DONE;
	read_name(&name, FIELD64(FIELD64(search->cgroup, cgroup_node), kernfs_name));
	if (search->path)
		search->has_left_slices |= (name.tail & 0xffffffffffff) != SLICE_SUFFIX;
	else
		search->name = name.hash;
	search->path = mix(search->path, name.hash);
	search->cgroup = FIELD64(search->cgroup, cgroup_parent);
	if (!search->cgroup) {
		search->service = listed_value(LIST_CGROUP_NAME, search->name);
		return LOOP_DONE;
	}
	__u64 id = id_of_cgroup(search->cgroup);

	search->service = listed_value(LIST_CGROUP_PATH, mix(search->path, id));
	if (!search->service && !search->has_left_slices)
		search->service = listed_value(LIST_UNIT, mix(search->name, id));
	return search->service ? LOOP_DONE : LOOP_AGAIN;
}

static long try_rules(__u64 depth, struct rule_search *search)
{
	return try_ancestor(search) ? LOOP_DONE : LOOP_AGAIN;
}

/* Global, for the stack's sake. */
__noinline int tell_of_service(__u32 service, __u32 has_started)
{
	struct service_notices *notices = bpf_map_lookup_elem(&service_notices, &service);

	if (!notices || !is_running())
		return 0;
	struct {
		struct header header;
		__u8 text[NOTICE_SIZE];
	} notice = { { .kind = RECORD_NOTICE, .time = bpf_ktime_get_ns() } };

	bpf_probe_read_kernel(notice.text, NOTICE_SIZE, has_started ? notices->started : notices->stopped);
	if (!emit(&notice.header, sizeof(notice)))
		count_uncertain();
	return 0;
}

/* The tracepoints fire for cgroup v1 too, where ids and names are others'. */
static __always_inline bool is_unified(__u64 cgroup)
{
	return !FIELD32(FIELD64(cgroup, cgroup_root), hierarchy_id);
}

SEC("raw_tp/cgroup_mkdir")
int sysbeam_mkdir(__u64 *context)
{
	struct rule_search search = { context[0] };

	if (!is_unified(context[0]))
		return 0;
	bpf_loop(MAX_CGROUP_DEPTH, try_rules, &search, 0);
	if (!search.service)
		return 0;
	struct listed key = { LIST_CGROUP, id_of_cgroup(context[0]) };

	if (bpf_map_update_elem(&lists, &key, &search.service, 0))
		count_uncertain();
	tell_of_service(search.service, true);
	return 0;
}

SEC("raw_tp/cgroup_rmdir")
int sysbeam_rmdir(__u64 *context)
{
	struct listed key = { LIST_CGROUP, id_of_cgroup(context[0]) };
	__u32 service = is_unified(context[0]) ? listed_value(key.list, key.id) : 0;

	if (!service)
		return 0;
	bpf_map_delete_elem(&lists, &key);
	tell_of_service(service, false);
	return 0;
}
