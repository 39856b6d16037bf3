/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* The place where an event or a stack is put together. They are too large for a scratch. */
#pragma once

#include "ring.h"
#include "events/event_plan.h"
#include "stacks/python_layout.h"

/* The fixed part, a tracepoint's bytes, two chains and the registers all end before this. */
#define BEFORE_STACK_COPY 12288
#define ROOM_FOR_PYTHON 49152
#define LAST_PLACE (BEFORE_STACK_COPY + MAX_STACK_COPY + ROOM_FOR_PYTHON)

_Static_assert(LAST_PLACE <= 128 * 1024, "a record must fit in the USEFUL_ROOM of spool.rs");

#if defined(LEAN_STACKS)
static const struct event_config event_config = { { STACK_OF_USER | STACK_WHERE_NEEDED, RARE_STACK_COPY } };
#elif defined(LEAN_SIEVE)
static const struct event_config event_config;
#else
const volatile struct event_config event_config SEC(".rodata.events");
#endif

struct workspace {
	__u32 claimed;
	__u32 used;
	/* Loops keep their state here, where the verifier does not follow its values. */
	__u64 address;
	__u32 end;
	__u32 test;
	__u32 text_at;
	__u32 pattern_at;
	__u32 star_text_at;
	__u32 star_pattern_at;
	struct python_walk python;
	__u8 bytes[LAST_PLACE + MAX_RAW_SIZE + 64];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, __u32);
	__type(value, struct workspace);
} workspaces SEC(".maps");

/* What a loop over a thread's memory works with. */
struct stack_reader {
	struct workspace *space;
	struct task_struct *other; /* the task to read from, if it is not the current one */
	__u64 start;
	__u64 size;
};

static __always_inline long read_of_stack(struct stack_reader *reader, bool is_other, void *to, __u64 size, __u64 address)
{
	if (is_other)
		return bpf_copy_from_user_task(to, size, (void *)address, reader->other, 0);
	return bpf_probe_read_user(to, size, (void *)address);
}

/* A CPU has several, since one program can interrupt or preempt another. */
static __always_inline struct workspace *claim_workspace(void)
{
	__u32 first = bpf_get_smp_processor_id() * WORKSPACES_PER_CPU;

	for (int i = 0; i < WORKSPACES_PER_CPU; i++) {
		__u32 key = first + i;
		struct workspace *space = bpf_map_lookup_elem(&workspaces, &key);

		if (space && !__sync_lock_test_and_set(&space->claimed, 1))
			return space;
	}
	return 0;
}

static __always_inline void release_workspace(struct workspace *space)
{
	barrier();
	*(volatile __u32 *)&space->claimed = 0;
}

static __always_inline __u8 *place_at(struct workspace *space, __u64 offset)
{
	return space->bytes + AT_MOST(offset, LAST_PLACE);
}

/* Where the body of the next payload goes. */
static __always_inline __u8 *next_body(struct workspace *space)
{
	return place_at(space, space->used + sizeof(struct payload));
}

static __always_inline void add_payload(struct workspace *space, __u16 kind, __u64 key, __u32 size)
{
	__u32 end = space->used + sizeof(struct payload) + size;

	*(struct payload *)place_at(space, space->used) = (struct payload){ size, kind, 0, key };
	/* The padding must not carry what an earlier event left there. */
	*(volatile __u64 *)place_at(space, end) = 0;
	space->used = end + 7 & ~7;
}

static __always_inline bool emit_workspace(struct workspace *space)
{
	return emit((struct header *)space->bytes, AT_MOST(space->used, LAST_PLACE));
}
