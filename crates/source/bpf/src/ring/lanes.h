/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * Each CPU's own way out for entries and exits: memory that the drain has mapped, written without
 * a lock. What a lane refuses takes the ring, so a lane can be small.
 *
 * The drain merges lanes and rings by time. That keeps two records in order only if the first was
 * sent before the second got its time. An exit that has sent anything since must take the ring too.
 */
#pragma once

#include "ring.h"

#define LANE_BLOCK 64
#define MOST_BLOCKS 4

enum lane_writer { WRITER_OF_ENTRIES, WRITER_OF_EXITS };

/* A value is a `lane`, then `config.lane_size` bytes, then room for a record that runs past their end. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1); /* set by the loader, as is the value's size */
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct lane));
} lanes SEC(".maps");

/* A helper costs more than a short record's words. Both places have room for a block too many. */
static __always_inline void copy_record(__u64 *to, const volatile __u64 *record, __u64 size)
{
	if (size > MOST_BLOCKS * LANE_BLOCK) {
		bpf_probe_read_kernel(to, size, (void *)record);
		return;
	}
#pragma unroll
	for (int word = 0; word < MOST_BLOCKS * LANE_BLOCK / sizeof(*to); word++) {
		if (word && word % (LANE_BLOCK / sizeof(*to)) == 0 && size <= word * sizeof(*to))
			break;
		to[word] = record[word];
	}
}

enum lane_answer { LANE_REFUSES, LANE_HAS_TAKEN, LANE_NEEDS_DRAIN };

static __always_inline enum lane_answer write_to_lane(struct lane *lane, struct header *record, __u64 size)
{
	__u64 head = lane->head;

	if (head + size > lane->limit) {
		/* Only now is the drain's cache line read. */
		__u64 room_until = *(volatile __u64 *)&lane->tail + config.lane_size - LANE_BLOCK;

		if (head + size > room_until)
			return LANE_REFUSES;
		lane->limit = smaller(room_until, head + config.lane_size / LANE_WAKES);
		return LANE_NEEDS_DRAIN;
	}
	record->size = size;
	copy_record((void *)(lane + 1) + (head & (config.lane_size - 1)), (void *)record, size);
	STORE_LAST(lane->head, head + size);
	return LANE_HAS_TAKEN;
}

/* The kernel runs each of the two writers at most once at a time on a CPU, but one may preempt the other. */
static __always_inline enum lane_answer try_lane(struct header *record, __u64 size, enum lane_writer writer)
{
	__u32 cpu = record->cpu;
	struct lane *lane = bpf_map_lookup_elem(&lanes, &cpu);
	struct status *now = get_status();
	enum lane_answer answer = LANE_REFUSES;

	/* The report of a gap goes before the record. */
	if (!config.lane_size || !lane || !now || now->lost != now->lost_reported || size > LANE_RECORD_SIZE)
		return answer;
	volatile __u32 *is_writing = lane->is_writing;

	is_writing[writer] = true;
	barrier();
	if (!is_writing[!writer])
		answer = write_to_lane(lane, record, size);
	barrier();
	is_writing[writer] = false;
	return answer;
}

/* Like `emit`. A lane cannot wake the drain, so now and then a record takes the ring for that. */
static __always_inline bool emit_of_call(struct header *record, __u64 size, enum lane_writer writer, bool may_take_lane)
{
	enum lane_answer answer = may_take_lane ? try_lane(record, size, writer) : LANE_REFUSES;

	return answer == LANE_HAS_TAKEN || emit_with(record, size, answer == LANE_NEEDS_DRAIN);
}
