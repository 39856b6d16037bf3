/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* Captures what user space needs to find a thread's frames. */
#pragma once

#include "calls/interpreter.h"
#include "python.h"

#define BPF_F_USER_STACK 256
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000
#define X86_USER32_CS 0x23
#define STACK_PIECE 4096
#define ABOVE_FIRST_FRAME 64
#define MOST_REGISTER_BYTES 272
/* SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV and SIGSYS. */
#define CRASH_SIGNALS (0x1fU << 4 | 1U << 11 | 1U << 31)

static __always_inline void add_chain(void *context, struct workspace *space, __u16 kind, __u64 flags)
{
	long size = bpf_get_stack(context, next_body(space), MAX_CHAIN * sizeof(__u64), flags);

	if (size > 0)
		add_payload(space, kind, 0, size);
}

/* A page that cannot be read stays as zeros: it may be an untouched buffer, with frames above it. */
static __always_inline long copy_stack_piece(struct stack_reader *reader, bool is_other)
{
	struct workspace *space = reader->space;
	__u64 address = space->address, done = address - reader->start;
	__u64 size = AT_MOST(smaller(reader->size - done, STACK_PIECE - address % STACK_PIECE), STACK_PIECE);

	if (!size)
		return LOOP_DONE;
	if (!read_of_stack(reader, is_other, place_at(space, space->used + sizeof(struct payload) + done), size, address))
		space->end = done + size;
	space->address += size;
	return LOOP_AGAIN;
}

static long copy_own_piece(__u64 index, struct stack_reader *reader) { return copy_stack_piece(reader, false); }
static long copy_other_piece(__u64 index, struct stack_reader *reader) { return copy_stack_piece(reader, true); }

static __always_inline void add_memory_of_stack(struct stack_reader *reader, bool is_other, __u64 task)
{
	struct workspace *space = reader->space;

	/* Above the first thread's frames lie the arguments and the environment, which are often far larger. */
	reader->size = smaller(reader->size, FIELD64(FIELD64(task, task_mm), mm_start_stack) + ABOVE_FIRST_FRAME - reader->start);
	space->address = reader->start;
	space->end = 0;
	bpf_loop(MAX_STACK_COPY / STACK_PIECE + 1, is_other ? copy_other_piece : copy_own_piece, reader, 0);
	add_payload(space, PAYLOAD_STACK_COPY, reader->start, space->end);
	add_python_frames(reader, is_other, task);
}

/* Global, to be verified once. */
__noinline int add_stack_copy(struct workspace *space, __u64 start, __u32 size)
{
	struct stack_reader reader = { space, 0, start, size };

	if (space)
		add_memory_of_stack(&reader, false, bpf_get_current_task());
	return 0;
}

static __always_inline void add_registers(struct workspace *space, __u64 regs)
{
	__u64 size = AT_MOST(OFFSET(regs_size), MOST_REGISTER_BYTES);

	bpf_probe_read_kernel(next_body(space), size, (void *)regs);
	add_payload(space, PAYLOAD_REGISTERS, 0, size);
}

static __always_inline bool runs_32_bit_code(__u64 regs)
{
	return OFFSET(regs_segment) != ABSENT && FIELD16(regs, regs_segment) == X86_USER32_CS;
}

static __always_inline void begin_stack(struct workspace *space, struct task_state *state, __u32 flags)
{
	struct stack_record *record = (void *)space->bytes;

	fill_header(&record->header, RECORD_STACK, state);
	record->sequence = state->sequence;
	record->flags = flags;
	space->used = sizeof(*record);
}

static __always_inline void add_stack(void *context, struct workspace *space, __u32 flags, __u32 copy_size)
{
	__u64 task = bpf_get_current_task(), mm = FIELD64(task, task_mm);

	if (flags & STACK_OF_KERNEL)
		add_chain(context, space, PAYLOAD_KERNEL_CHAIN, 0);
	/* While execve loads a program, the registers are still the old one's. */
	if (!(flags & STACK_OF_USER) || FIELD32(task, task_flags) & (PF_KTHREAD | PF_IO_WORKER) || !mm ||
	    !FIELD64(mm, mm_end_code))
		return;
	__u64 regs = address_of((void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
	bool is_32_bit = runs_32_bit_code(regs);

	if (flags & STACK_BY_CHAIN || is_32_bit)
		add_chain(context, space, PAYLOAD_USER_CHAIN, BPF_F_USER_STACK);
	add_registers(space, regs);
	if (!is_32_bit)
		add_stack_copy(space, FIELD64(regs, regs_sp), copy_size);
}

/*
 * False if it is lost. The tracer's own stack, before it runs the command, is of no interest.
 * Not inline: the hooks' frames have no room to spare on Linux 6.1.
 */
static __noinline bool send_stack(void *context, struct task_state *state, __u32 flags)
{
	if (!event_config.call_stacks.flags || state->flags & TASK_BEFORE_EXEC)
		return true;
	struct workspace *space = claim_workspace();

	if (!space)
		return false;
	begin_stack(space, state, flags);
	add_stack(context, space, event_config.call_stacks.flags, event_config.call_stacks.copy_size);
	bool is_sent = emit_workspace(space);

	release_workspace(space);
	return is_sent;
}

static __always_inline bool are_stacks_rare(void)
{
	return event_config.call_stacks.flags & STACK_WHERE_NEEDED;
}

/* False if it is lost. */
static __always_inline bool send_signal_stack(void *context, struct task_state *state, __u32 signal)
{
	return (are_stacks_rare() && !(signal < 32 && CRASH_SIGNALS >> signal & 1)) || send_stack(context, state, STACK_OF_SIGNAL);
}

/*
 * Sends the stack of the call whose entry has just been sent. It is taken at the entry since
 * a call may block for ever, or replace the program.
 */
static __always_inline void send_call_stack(void *context, struct task_state *state)
{
	if (event_config.call_stacks.flags && !are_stacks_rare() && state->stage == STAGE_SENT && !send_stack(context, state, 0))
		lose_call(state);
}

/* Before an exit. A leak shows in descriptors that are ever higher, and a sample of them is enough. True if it tried. */
static __always_inline bool send_stack_of_growth(void *context, struct task_state *state, __s64 result)
{
	if (!are_stacks_rare() || result < 16 || result <= state->highest_descriptor || state->stage != STAGE_SENT ||
	    !has_plan_flag(state, CALL_OPENS))
		return false;
	state->highest_descriptor = result;
	if (result >= 128 && result % 16ULL)
		return false;
	send_stack(context, state, 0);
	return true;
}
