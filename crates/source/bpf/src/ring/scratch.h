/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* The place where a record with payloads is put together. */
#pragma once

#include "lanes.h"

#define FIXED_ROOM 128 /* for the largest fixed part of a record */
#define FLUSH_AT 8192 /* payloads beyond this go ahead in a fragment */
#define MAX_COLD 2 /* as many as a call has paths */
#define CHUNK 4096 /* the most that one step copies */
#define PAYLOAD_ROOM (FLUSH_AT + CHUNK + 1024)

/* Each CPU has some scratches for whoever claims them, and one for each hook on system calls. */
enum { SHARED_SCRATCHES = 4, SCRATCH_OF_ENTRIES = SHARED_SCRATCHES, SCRATCH_OF_EXITS, SCRATCHES_PER_CPU };

enum {
	SCRATCH_LATE = 1, /* the entry's plan runs at the exit */
	SCRATCH_RETRY = 2, /* and only for the memory that could not be read then */
	SCRATCH_INCOMPLETE = 4,
	SCRATCH_LOST = 8,
	SCRATCH_FLUSHED = 16, /* a fragment, or something else of the call, has gone ahead */
	SCRATCH_TO_DEFER = 32, /* the record may never be sent */
	SCRATCH_HAS_INTERFACES = 256, /* all of a namespace's have been named */
};

/* All of the interpreter's state is here, since the verifier tracks what is on the stack. */
struct scratch {
	__u32 claimed;
	__u32 flags;
	__u32 next_step;
	__u32 used; /* bytes of payloads */
	__u64 steps_left;
	__u64 progress; /* bytes that the current step has copied */
	__u64 budget;
	__u64 task;
	__u64 registers[REGISTERS];
	struct {
		__u64 dentry, mount, root_dentry, root_mount, fingerprint;
		__u32 length;
		__u32 reached_root;
	} walk;
	struct {
		__u64 namespace, link;
	} interfaces;
	struct cold_memory cold[MAX_COLD]; /* what the retry could not read either */
	__u64 cold_count;
	__u64 cold_file, cold_shift, cold_end; /* of its mapping; an address plus the shift is an offset */
	__u8 fixed[FIXED_ROOM]; /* a record's fixed part ends where this does */
	__u8 payloads[PAYLOAD_ROOM];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SCRATCHES_PER_CPU);
	__type(key, __u32);
	__type(value, struct scratch);
} scratches SEC(".maps");

static __always_inline struct scratch *scratch_at(__u32 index)
{
	return bpf_map_lookup_elem(&scratches, &index);
}

static __always_inline void start_record(struct scratch *scratch, __u64 task)
{
	scratch->flags = scratch->used = 0;
	scratch->task = task;
}

static long try_scratch(__u64 index, __u32 *found)
{
	struct scratch *scratch = scratch_at(index);

	if (!scratch || __sync_lock_test_and_set(&scratch->claimed, 1))
		return LOOP_AGAIN;
	*found = index;
	return LOOP_DONE;
}

/* Programs can be preempted on recent kernels, so there are several. Global, to be verified once. */
__noinline int claim_scratch_index(void)
{
	__u32 found = SCRATCHES_PER_CPU;

	bpf_loop(SHARED_SCRATCHES, try_scratch, &found, 0);
	return found;
}

/* One that the caller has claimed, or its program's own: the kernel runs a program at most once at a time on a CPU. */
static __always_inline struct scratch *own_scratch(__u32 index, __u64 task)
{
	struct scratch *scratch = scratch_at(index);

	if (scratch)
		start_record(scratch, task);
	return scratch;
}

static __always_inline struct scratch *claim_scratch(__u64 task)
{
	return own_scratch(claim_scratch_index(), task);
}

static __always_inline void release_scratch(struct scratch *scratch)
{
	barrier();
	*(volatile __u32 *)&scratch->claimed = 0;
}

/* Room for a record's fixed part, right before the payloads. */
#define FIXED_PART(scratch, type) ((type *)((scratch)->payloads - sizeof(type)))

/* Sends a record with the payloads. False if it, or a fragment before it, is lost. */
#define EMIT_WITH_PAYLOADS(scratch, record) \
	(!((scratch)->flags & SCRATCH_LOST) && emit(&(record)->header, sizeof(*(record)) + AT_MOST((scratch)->used, PAYLOAD_ROOM)))

/* The same for a hook on system calls, which may take its CPU's lane. */
#define EMIT_OF_CALL(scratch, record, writer, may_take_lane) \
	(!((scratch)->flags & SCRATCH_LOST) &&                \
	 emit_of_call(&(record)->header, sizeof(*(record)) + AT_MOST((scratch)->used, PAYLOAD_ROOM), writer, may_take_lane))

/* Sends the payloads ahead if another might not fit. Global, to be verified once. */
__noinline int flush_fragment(struct scratch *scratch, struct task_state *state)
{
	if (!scratch || !state)
		return 0;
	struct fragment_record *record = FIXED_PART(scratch, struct fragment_record);

	fill_header(&record->header, RECORD_FRAGMENT, state);
	record->sequence = state->sequence;
	record->reserved = 0;
	if (!EMIT_WITH_PAYLOADS(scratch, record))
		scratch->flags |= SCRATCH_LOST;
	scratch->flags |= SCRATCH_FLUSHED;
	scratch->used = 0;
	return 0;
}

static __always_inline void make_room(struct scratch *scratch, struct task_state *state)
{
	if (scratch->used > FLUSH_AT)
		flush_fragment(scratch, state);
}

/* The head of the next payload. Its body follows it. */
static __always_inline struct payload *next_payload(struct scratch *scratch)
{
	return (struct payload *)(scratch->payloads + AT_MOST(scratch->used, FLUSH_AT));
}

static __always_inline void commit_payload(struct scratch *scratch, __u16 kind, __u16 flags, __u64 key, __u64 size)
{
	struct payload *head = next_payload(scratch);

	size = AT_MOST(size, CHUNK + 512);
	*head = (struct payload){ size, kind, flags, key };
	/* The padding must not carry what an earlier call left there. */
	*(volatile __u64 *)((__u8 *)(head + 1) + size) = 0;
	scratch->used += sizeof(*head) + (size + 7 & ~7);
}
