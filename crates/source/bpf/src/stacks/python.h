/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * Walks a CPython thread's frames. Their names and lines go with every stack: by the time user space
 * could read them, the code may have been freed, or the process may have gone.
 */
#pragma once

#include "ring/workspace.h"

#define MOST_PYTHON_THREADS 8192
#define MOST_PYTHON_FRAMES 1024
#define LONGEST_PYTHON_TEXT 1024
#define LONGEST_LINE_TABLE 8000
#define ROOM_FOR_A_FRAME (2 * LONGEST_PYTHON_TEXT + LONGEST_LINE_TABLE + 256)
/* The same in all versions: where a string or bytes have their length, and what follows that. */
#define OBJECT_LENGTH 16
#define STRING_STATE 32
#define BYTES_DATA 32
#define STRING_IS_COMPACT 32
#define STRING_IS_ASCII 64
/* From this `owner` on, a frame only marks the call from C. */
#define OWNED_BY_EVALUATOR 3

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, struct program_key);
	__type(value, struct python_layout);
} pythons SEC(".maps");

#define IN_COPY(type, copy, offset) (*(volatile type *)((copy) + (volatile __u8)(offset)))

static __always_inline __u64 user_word(struct stack_reader *reader, bool is_other, __u64 address)
{
	/* A failed read leaves zeros. */
	read_of_stack(reader, is_other, reader->space->python.copy, 8, address);
	return *(volatile __u64 *)reader->space->python.copy;
}

/* Looks at one thread of the runtime's lists. A thread's id is its `pthread_t`, which lies by its TLS. */
static __always_inline long find_python_thread(struct stack_reader *reader, bool is_other)
{
	struct python_walk *walk = &reader->space->python;
	const struct python_layout *layout = &walk->layout;

	if (!walk->thread) {
		if (!walk->interpreter)
			return LOOP_DONE;
		walk->thread = user_word(reader, is_other, walk->interpreter + layout->interpreter_threads);
		walk->interpreter = user_word(reader, is_other, walk->interpreter + layout->interpreter_next);
		return LOOP_AGAIN;
	}
	read_of_stack(reader, is_other, walk->code, 192, walk->thread);
	walk->thread = IN_COPY(__u64, walk->code, layout->thread_next);
	if (walk->tls - IN_COPY(__u64, walk->code, layout->thread_id) >= 4096)
		return LOOP_AGAIN;
	walk->c_frame = layout->thread_c_frame ? IN_COPY(__u64, walk->code, layout->thread_c_frame) : 0;
	walk->frame = layout->thread_frame ? IN_COPY(__u64, walk->code, layout->thread_frame) :
					     user_word(reader, is_other, walk->c_frame + layout->c_frame_frame);
	/* The state of a thread that has yet to start has its maker's id, and no frame. */
	return walk->frame ? LOOP_DONE : LOOP_AGAIN;
}

static __always_inline void add_python_text(struct stack_reader *reader, bool is_other, __u16 kind, __u64 string)
{
	struct workspace *space = reader->space;
	struct python_walk *walk = &space->python;

	read_of_stack(reader, is_other, walk->copy, STRING_STATE + 8, string);
	__u8 state = walk->copy[STRING_STATE];
	__u64 width = state >> 2 & 7, whole = *(__u64 *)(walk->copy + OBJECT_LENGTH) * width;
	__u64 size = AT_MOST(whole, LONGEST_PYTHON_TEXT);

	string += state & STRING_IS_ASCII ? walk->layout.ascii_text : walk->layout.wide_text;
	if (!(state & STRING_IS_COMPACT) || read_of_stack(reader, is_other, next_body(space), size, string))
		size = 0;
	add_payload(space, kind, width | (size < whole ? PYTHON_TEXT_IS_CUT : 0), size);
}

static __always_inline void add_python_code(struct stack_reader *reader, bool is_other, __u64 code, __u64 instruction)
{
	struct workspace *space = reader->space;
	struct python_walk *walk = &space->python;
	const struct python_layout *layout = &walk->layout;

	read_of_stack(reader, is_other, walk->code, 144, code);
	add_python_text(reader, is_other, PAYLOAD_PYTHON_NAME, IN_COPY(__u64, walk->code, layout->code_name));
	if (walk->file != IN_COPY(__u64, walk->code, layout->code_file)) {
		walk->file = IN_COPY(__u64, walk->code, layout->code_file);
		add_python_text(reader, is_other, PAYLOAD_PYTHON_FILE, walk->file);
	}
	__u32 offset = layout->minor == 9 ? instruction : layout->minor == 10 ? instruction * 2 : instruction - code - layout->code_instructions;
	__u64 table = IN_COPY(__u64, walk->code, layout->code_lines), whole = user_word(reader, is_other, table + OBJECT_LENGTH);
	/* Only its entries up to the instruction are needed. */
	__u64 size = AT_MOST(smaller(whole, 4ULL * offset + 64), LONGEST_LINE_TABLE);
	struct python_frame *frame = (void *)next_body(space);

	*frame = (struct python_frame){ offset, IN_COPY(__u32, walk->code, layout->code_first_line), layout->minor, whole };
	if (read_of_stack(reader, is_other, frame + 1, size, table + BYTES_DATA))
		size = 0;
	add_payload(space, PAYLOAD_PYTHON_FRAME, code, sizeof(*frame) + size);
}

static __always_inline long add_python_frame(struct stack_reader *reader, bool is_other)
{
	struct workspace *space = reader->space;
	struct python_walk *walk = &space->python;
	const struct python_layout *layout = &walk->layout;
	__u64 frame = walk->frame;

	if (!frame || space->used > LAST_PLACE - ROOM_FOR_A_FRAME ||
	    read_of_stack(reader, is_other, walk->copy, layout->minor <= 10 ? 112 : 80, frame))
		return LOOP_DONE;
	__u8 mark = IN_COPY(__u8, walk->copy, layout->frame_mark);

	walk->frame = IN_COPY(__u64, walk->copy, layout->frame_previous);
	if (layout->minor >= 12 && mark >= OWNED_BY_EVALUATOR) {
		add_payload(space, PAYLOAD_PYTHON_CALLER, frame, 0);
		return LOOP_AGAIN;
	}
	/* From 3.14 on, the pointer to the code has tags in its low bits. */
	add_python_code(reader, is_other, IN_COPY(__u64, walk->copy, layout->frame_code) & ~7ULL,
			IN_COPY(__u64, walk->copy, layout->frame_instruction));
	if (layout->minor <= 10 || (layout->minor == 11 && mark)) {
		add_payload(space, PAYLOAD_PYTHON_CALLER, walk->c_frame, 0);
		walk->c_frame = walk->c_frame ? user_word(reader, is_other, walk->c_frame + layout->c_frame_previous) : 0;
	}
	return LOOP_AGAIN;
}

static long find_own_thread(__u64 index, struct stack_reader *reader) { return find_python_thread(reader, false); }
static long find_other_thread(__u64 index, struct stack_reader *reader) { return find_python_thread(reader, true); }
static long add_own_frame(__u64 index, struct stack_reader *reader) { return add_python_frame(reader, false); }
static long add_other_frame(__u64 index, struct stack_reader *reader) { return add_python_frame(reader, true); }

static __always_inline void add_python_frames(struct stack_reader *reader, bool is_other, __u64 task)
{
	struct python_walk *walk = &reader->space->python;
	__u64 mm = FIELD64(task, task_mm);
	struct program_key key = { FIELD64(mm, mm_start_code), FIELD64(mm, mm_end_code), FIELD64(mm, mm_start_stack) };
	const struct python_layout *layout = bpf_map_lookup_elem(&pythons, &key);

	if (!layout)
		return;
	walk->layout = *layout;
	walk->tls = FIELD64(task, task_tls);
	walk->thread = walk->frame = walk->file = 0;
	walk->interpreter = user_word(reader, is_other, walk->layout.interpreters);
	bpf_loop(MOST_PYTHON_THREADS, is_other ? find_other_thread : find_own_thread, reader, 0);
	bpf_loop(MOST_PYTHON_FRAMES, is_other ? add_other_frame : add_own_frame, reader, 0);
	if (walk->frame)
		add_payload(reader->space, PAYLOAD_PYTHON_CUT, 0, 0);
}
