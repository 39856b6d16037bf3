/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * Entries that wait for a filter's verdict. The record is made at the entry, as any other, and kept
 * with the thread. The exit sends it or lets it go; the census sends it if the call hangs.
 */
#pragma once

#include "ring/scratch.h"

#define DEFERRED_SIZE 1792 /* a larger entry is sent at once, and user space decides */

struct deferred {
	__u64 token; /* not 0 while the record waits. Whoever clears it has taken the record. */
	__u8 record[DEFERRED_SIZE];
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct deferred);
} deferred_entries SEC(".maps");

/* Keeps the entry that is in the scratch, if it can. Global, for the stack's sake. */
__noinline int defer_entry(struct scratch *scratch)
{
	if (!IS_SET(CONFIG_DEFERS_ENTRIES) || !scratch || scratch->flags & SCRATCH_FLUSHED)
		return false;
	struct deferred *entry = bpf_task_storage_get(&deferred_entries, bpf_get_current_task_btf(), 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
	struct enter_record *record = FIXED_PART(scratch, struct enter_record);
	__u64 size = sizeof(*record) + scratch->used;

	if (!entry || size > DEFERRED_SIZE)
		return false;
	/* It is left over if an exit was skipped. */
	if (entry->token)
		__sync_lock_test_and_set(&entry->token, 0);
	record->header.size = size;
	bpf_probe_read_kernel(entry->record, AT_MOST(size, DEFERRED_SIZE), record);
	STORE_LAST(entry->token, record->header.time);
	return true;
}

/* For a rejected call whose entry could not be deferred. Global, for the stack's sake. */
__noinline int take_back(struct task_state *state)
{
	if (!IS_SET(CONFIG_WITHDRAWS) || !state)
		return 0;
	withdraw_entry(state);
	state->stage = STAGE_SILENT;
	return 0;
}

/* Ends the current thread's STAGE_DEFERRED. Global, for the stack's sake. */
__noinline int release_entry(struct task_state *state, __u32 is_wanted)
{
	if (!IS_SET(CONFIG_DEFERS_ENTRIES) || !state)
		return 0;
	struct deferred *entry = bpf_task_storage_get(&deferred_entries, bpf_get_current_task_btf(), 0, 0);

	if (!entry) {
		lose_call(state);
		return 0;
	}
	struct header *record = (void *)entry->record;

	if (!__sync_lock_test_and_set(&entry->token, 0))
		state->stage = STAGE_SENT;
	else if (!is_wanted)
		state->stage = STAGE_SILENT;
	else if (emit(record, AT_MOST(record->size, DEFERRED_SIZE)))
		state->stage = STAGE_SENT;
	else
		lose_call(state);
	return 0;
}

/*
 * Writes another task's deferred entry to a walk's reader, after its size. The task may end the call
 * meanwhile, and then a size of 0 takes the copy back. If the reader's buffer is full, the kernel
 * drops all that this run wrote and repeats it.
 */
static __always_inline void hand_over_entry(void *file, struct task_struct *task, __u64 entered_before)
{
	struct deferred *entry = bpf_task_storage_get(&deferred_entries, task, 0, 0);
	__u64 token = entry ? __sync_fetch_and_add(&entry->token, 0) : 0;

	if (!token || token >= entered_before)
		return;
	__u64 size = AT_MOST(((struct header *)entry->record)->size, DEFERRED_SIZE), nothing = 0;

	if (bpf_seq_write(file, &size, sizeof(size)) || bpf_seq_write(file, entry->record, AT_MOST(size, DEFERRED_SIZE)))
		return;
	if (__sync_val_compare_and_swap(&entry->token, token, 0) != token)
		bpf_seq_write(file, &nothing, sizeof(nothing));
}
