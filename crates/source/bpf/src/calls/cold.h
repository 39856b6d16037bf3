/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * Memory that is still not paged in when its call ends, such as a string constant that a
 * refused call never looked at. Where it is an unchanged part of a file, the record says which,
 * and cold.rs reads it from there.
 */
#pragma once

#include "names.h"

static long note_area(struct task_struct *task, void *found, struct scratch **context)
{
	struct scratch *scratch = *context;
	__u64 area = address_of(found);

	/* A private mapping that has ever been written to has pages of its own. */
	if (!FIELD64(area, area_own_pages))
		scratch->cold_file = FIELD64(area, area_file);
	scratch->cold_shift = FIELD64(area, area_page_offset) * config.page_size - FIELD64(area, area_start);
	scratch->cold_end = FIELD64(area, area_end);
	return 0;
}

/* Global, to be verified once. */
__noinline int refer_to_file(struct scratch *scratch, struct task_state *state, __u32 index)
{
	struct status *now = get_status();

	if (!scratch || !state || !now)
		return 0;
	struct cold_memory *cold = &scratch->cold[index % MAX_COLD];
	struct scratch *context = scratch;

	scratch->cold_file = 0;
	bpf_find_vma(bpf_get_current_task_btf(), cold->address, note_area, &context, 0);
	if (!scratch->cold_file)
		return 0;
	__u64 inode = FIELD64(FIELD64(scratch->cold_file + OFFSET(file_path), path_dentry), dentry_inode);

	cold->offset = scratch->cold_shift + cold->address;
	cold->length = smaller(cold->length, scratch->cold_end - cold->address);
	cold->modified = FIELD64(inode, inode_modified);
	/* The two payloads stay in one record. */
	if (scratch->used > FLUSH_AT - 2 * sizeof(*cold))
		flush_fragment(scratch, state);
	*(struct cold_memory *)(next_payload(scratch) + 1) = *cold;
	commit_payload(scratch, PAYLOAD_COLD, 0, 0, sizeof(*cold));
	/* The decoder never sees this name, so it must not count as sent. */
	state->names[(__u32)COLD_FILE % NAME_SLOTS] = 0;
	name_descriptor(scratch, state, COLD_FILE);
	state->names[(__u32)COLD_FILE % NAME_SLOTS] = 0;
	__sync_fetch_and_add(&now->cold_references, 1);
	return 0;
}

static __always_inline void refer_to_files(struct scratch *scratch, struct task_state *state)
{
#pragma unroll
	for (__u32 index = 0; index < MAX_COLD; index++)
		if (index < scratch->cold_count)
			refer_to_file(scratch, state, index);
	make_room(scratch, state);
}
