/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* Runs a tracepoint's filter on the record in a workspace. */
#pragma once

#include "sieve.h"
#include "ring/workspace.h"

#define RAW_START (sizeof(struct event_record) + sizeof(struct payload))
#define MAX_TEST_STEPS (1 << 21)
#define NOT_BEGUN 0xffffffff

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, __u32);
	__type(value, struct field_test);
} field_tests SEC(".maps");

enum outcome { FAILS, HOLDS, UNDECIDED };

static __always_inline enum outcome compare(struct workspace *space, const struct field_test *test)
{
	__u32 spare = 64 - 8 * test->size & 63;
	__u64 left = *(__u64 *)place_at(space, test->offset) << spare, right = test->value;

	left = test->is_signed ? (__u64)((__s64)left >> spare) : left >> spare;
	if (test->subject == SUBJECT_SINCE_START) {
		struct status *now = get_status();

		left -= now ? now->started : 0;
	}
	switch (test->comparison) {
	case COMPARE_EQUAL: return left == right;
	case COMPARE_LESS: return test->is_signed ? (__s64)left < (__s64)right : left < right;
	case COMPARE_GREATER: return test->is_signed ? (__s64)left > (__s64)right : left > right;
	default: return (left & right) != 0;
	}
}

static __always_inline void begin_match(struct workspace *space, const struct field_test *test)
{
	__u32 start = test->offset, size = test->size;

	if (test->subject != SUBJECT_INLINE) {
		__u32 location = *(__u32 *)place_at(space, start);

		start = (location & 0xffff) + (test->subject == SUBJECT_RELATIVE ? start + size : RAW_START);
		size = location >> 16;
	}
	space->text_at = start;
	space->end = smaller(start + size, space->used);
	space->pattern_at = 0;
	space->star_pattern_at = NOT_BEGUN;
}

/* One piece of a pattern. On a mismatch the last star takes one more byte. */
static __always_inline enum outcome match_piece(struct workspace *space, const struct field_test *test)
{
	__u8 byte = space->text_at < space->end ? *place_at(space, space->text_at) : 0;
	const __u8 *piece = test->pattern + AT_MOST(space->pattern_at, sizeof(test->pattern) - 34);
	__u32 length = 0;

	if (piece[0] == PIECE_STAR) {
		space->star_pattern_at = ++space->pattern_at;
		space->star_text_at = space->text_at;
		return UNDECIDED;
	}
	if (!byte)
		return piece[0] == PIECE_END;
	if (piece[0] == PIECE_ANY)
		length = 1;
	else if (piece[0] == PIECE_BYTE && piece[1] == byte)
		length = 2;
	else if (piece[0] == PIECE_SET && piece[1 + AT_MOST(byte >> 3, 31)] >> (byte & 7) & 1)
		length = 33;
	if (length) {
		__u32 next = ++space->text_at;

		/* A wildcard takes a whole character of UTF-8, so it stays for the bytes that continue one. */
		if (piece[0] == PIECE_BYTE || byte < 0x80 || next >= space->end || (*place_at(space, next) & 0xc0) != 0x80)
			space->pattern_at += length;
		return UNDECIDED;
	}
	if (space->star_pattern_at == NOT_BEGUN)
		return FAILS;
	space->pattern_at = space->star_pattern_at;
	space->text_at = ++space->star_text_at;
	return UNDECIDED;
}

static long step_test(__u64 index, struct workspace **found)
{
	struct workspace *space = *found;
	__u32 key = space->test;
	const struct field_test *test = bpf_map_lookup_elem(&field_tests, &key);

	if (!test || key <= SIEVE_ACCEPT)
		return LOOP_DONE;
	if (test->comparison == COMPARE_GLOB && space->pattern_at == NOT_BEGUN) {
		begin_match(space, test);
		return LOOP_AGAIN;
	}
	enum outcome outcome = test->comparison == COMPARE_GLOB ? match_piece(space, test) : compare(space, test);

	if (outcome != UNDECIDED) {
		space->test = outcome == HOLDS ? test->if_true : test->if_false;
		space->pattern_at = NOT_BEGUN;
	}
	return LOOP_AGAIN;
}

/* Global, to be verified once. */
__noinline int passes_tests(struct workspace *space, __u32 first_test)
{
	if (!space)
		return false;
	struct workspace *checked = space;

	space->test = first_test;
	space->pattern_at = NOT_BEGUN;
	bpf_loop(MAX_TEST_STEPS, step_test, &checked, 0);
	return space->test != SIEVE_REJECT;
}
