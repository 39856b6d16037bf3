/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* Carries out capture plans. Nothing here knows any system call. */
#pragma once

#include "file_state.h"
#include "interfaces.h"
#include "names.h"

#define SMALLEST_PAGE 4096

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, MAX_STEPS);
	__type(key, __u32);
	__type(value, struct step);
} steps SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 2 * CALLS_PER_ABI);
	__type(key, __u32);
	__type(value, struct call_plan);
} calls SEC(".maps");

static __always_inline const struct call_plan *plan_at(__u32 index)
{
	return bpf_map_lookup_elem(&calls, &index);
}

static __always_inline bool has_plan_flag(const struct task_state *state, __u32 flag)
{
	const struct call_plan *plan = plan_at(state->call_index);

	return plan && plan->flags & flag;
}

struct machine {
	struct scratch *scratch;
	struct task_state *state;
	struct task_struct *other; /* the task to read from, if it is not the current one */
};

static __always_inline long read_user(struct machine *machine, bool is_other, void *to, __u64 size, __u64 address)
{
	if (is_other)
		return bpf_copy_from_user_task(to, size, (void *)address, machine->other, 0);
	return bpf_probe_read_user(to, size, (void *)address);
}

/*
 * Copies the next piece of a buffer or string, and returns whether more is to come. A piece
 * ends with its page, so all that can be read is. Nothing is faulted in: a program that
 * slept here would make the kernel skip the other tasks' calls on this CPU.
 */
static __always_inline bool copy_piece(struct machine *machine, bool is_other, const struct step *step, __u64 start, __u64 length)
{
	struct scratch *scratch = machine->scratch;
	__u8 *body = (__u8 *)(next_payload(scratch) + 1);
	__u64 done = scratch->progress, address = start + done;
	__u64 size = AT_MOST(smaller(smaller(length - done, scratch->budget), SMALLEST_PAGE - address % SMALLEST_PAGE), CHUNK);
	bool is_string = step->operation == OP_STRING, has_ended = false;
	long result;

	scratch->progress = 0;
	if (!start || !size || (step->flags & STEP_OVERWRITTEN && scratch->flags & SCRATCH_LATE))
		return false;
	if (is_string && !is_other) {
		/* It ends whatever it copies with a NUL, so a full buffer's last byte is read apart. */
		result = bpf_probe_read_user_str(body, size, (void *)address);
		if (result >= 0) {
			/* Older kernels do not count the NUL of an empty string. */
			size = AT_MOST(result ? result - 1 : 0, CHUNK - 1);
			result = bpf_probe_read_user(body + size, 1, (void *)address + size);
			has_ended = !body[size++];
		}
	} else {
		result = read_user(machine, is_other, body, size, address);
	}
	if (result < 0) {
		scratch->flags |= SCRATCH_INCOMPLETE;
		if (!done && !(step->flags & STEP_SEARCHES) && scratch->cold_count < MAX_COLD)
			scratch->cold[scratch->cold_count++ % MAX_COLD] = (struct cold_memory){ start, length, is_string };
		return false;
	}
	if (is_string && !done)
		scratch->registers[step->to % REGISTERS] = body[0];
	__u16 flags = (done ? PAYLOAD_CONTINUES : 0) | (scratch->flags & SCRATCH_RETRY ? PAYLOAD_OF_ENTRY : 0) |
		      (step->flags & STEP_SEARCHES ? PAYLOAD_SEARCHED : 0);

	commit_payload(scratch, PAYLOAD_MEMORY, flags, address, size);
	scratch->budget -= size;
	if (has_ended || done + size >= length)
		return false;
	scratch->progress = done + size;
	return true;
}

static __always_inline __u64 narrow(__u64 value, const struct step *step)
{
	__u32 spare = (64 - 8u * step->size) % 64;

	value = step->flags & STEP_BIG_ENDIAN ? __builtin_bswap64(value) : value << spare;
	return step->flags & STEP_SIGNED ? (__u64)((__s64)value >> spare) : value >> spare;
}

static __always_inline __u64 calculate(__u8 operation, __u64 left, __u64 right)
{
	switch (operation) {
	case OP_ADD: return left + right;
	case OP_SUBTRACT: return left - right;
	case OP_MULTIPLY: return left * right;
	case OP_DIVIDE: return right ? left / right : 0;
	case OP_AND: return left & right;
	case OP_OR: return left | right;
	case OP_SHIFT_LEFT: return left << right % 64;
	case OP_SHIFT_RIGHT: return left >> right % 64;
	case OP_EQUAL: return left == right;
	case OP_LESS: return (__s64)left < (__s64)right;
	case OP_MIN: return smaller(left, right);
	default: return right;
	}
}

static __always_inline bool jumps(__u8 operation, __u64 left, __u64 right)
{
	switch (operation) {
	case OP_JUMP_IF_EQUAL: return left == right;
	case OP_JUMP_UNLESS_EQUAL: return left != right;
	case OP_JUMP_UNLESS_BELOW: return left >= right;
	default: return true;
	}
}

static __always_inline long run_step(struct machine *machine, bool is_other)
{
	struct scratch *scratch = machine->scratch;
	__u32 index = scratch->next_step;
	const struct step *step = bpf_map_lookup_elem(&steps, &index);

	if (!step || step->operation == OP_STOP)
		return LOOP_DONE;
	__u8 operation = step->operation;
	__u64 left = scratch->registers[step->left % REGISTERS];
	__u64 right = step->flags & STEP_IMMEDIATE ? step->value : scratch->registers[step->right % REGISTERS];

	if (operation <= OP_DESCRIPTOR) {
		make_room(scratch, machine->state);
		if (scratch->flags & SCRATCH_LOST)
			return LOOP_DONE;
		if (operation == OP_DESCRIPTOR) {
			bool is_wanted = true;

			if (step->flags & STEP_IF_NETLINK) {
				__u32 kind = netlink_kind(scratch->task, left);

				scratch->registers[step->to % REGISTERS] = kind;
				is_wanted = kind;
			}
			if (is_wanted && !(scratch->flags & SCRATCH_RETRY)) {
				__u32 fd = step->flags & STEP_IMMEDIATE ? right : left;

				name_descriptor(scratch, machine->state, fd);
				if (IS_SET(CONFIG_FILE_STATES)) {
					make_room(scratch, machine->state);
					add_file_state(scratch, fd);
				}
			}
		} else if (operation == OP_INTERFACE) {
			if (!scratch->progress++)
				find_interfaces(scratch, left, right);
			if (name_interface(scratch, right) && scratch->progress < MOST_INTERFACES)
				return LOOP_AGAIN;
			scratch->progress = 0;
		} else {
			if (operation == OP_STRING && !scratch->progress)
				scratch->registers[step->to % REGISTERS] = 0;
			if (copy_piece(machine, is_other, step, left, smaller(right, step->value)))
				return LOOP_AGAIN;
		}
	} else if (operation <= OP_NARROW) {
		__u64 raw = left;

		if (operation == OP_LOAD && read_user(machine, is_other, &raw, AT_MOST(step->size, sizeof(raw)), left + step->value))
			raw = 0;
		scratch->registers[step->to % REGISTERS] = narrow(raw, step);
	} else if (operation < OP_JUMP) {
		scratch->registers[step->to % REGISTERS] = calculate(operation, left, right);
	} else if (jumps(operation, left, right)) {
		scratch->next_step = step->target;
		return step->target ? LOOP_AGAIN : LOOP_DONE;
	}
	scratch->next_step++;
	return step->flags & STEP_LAST ? LOOP_DONE : LOOP_AGAIN;
}

static __always_inline void load_registers(struct scratch *scratch, const struct task_state *state, __u32 first_step)
{
	__builtin_memcpy(scratch->registers, state->args, sizeof(state->args));
	scratch->registers[REGISTER_SP] = state->sp;
	scratch->next_step = first_step;
	scratch->steps_left = MAX_STEPS_RUN;
	scratch->progress = scratch->cold_count = 0;
	scratch->budget = config.call_budget;
}

#ifdef LEAN_SIEVE
/* Runs at least one step, and returns whether more are due. Global, to be verified once. */
__noinline int run_steps(struct scratch *scratch, struct task_state *state)
{
	struct machine machine = { scratch, state };

	if (!scratch || !state)
		return LOOP_DONE;
	WHILE_ALLOWED
		if (!scratch->steps_left-- || run_step(&machine, false) == LOOP_DONE)
			return LOOP_DONE;
	return LOOP_AGAIN;
}

static long step_of_current(__u64 index, struct machine *machine)
{
	return run_steps(machine->scratch, machine->state) == LOOP_AGAIN ? LOOP_AGAIN : LOOP_DONE;
}
#else
/* The full build has no stack for that frame. */
#define run_steps(scratch, state) LOOP_AGAIN

static long step_of_current(__u64 index, struct machine *machine)
{
	return run_step(machine, false);
}
#endif

/* Runs a plan on the current task's call. */
ON_EVERY_CALL int run_plan(struct scratch *scratch, struct task_state *state, __u32 first_step)
{
	struct machine machine = { scratch, state };

	if (!scratch || !state)
		return 0;
	load_registers(scratch, state, first_step);
	if (run_steps(scratch, state) == LOOP_AGAIN)
		bpf_loop(MAX_STEPS_RUN, step_of_current, &machine, 0);
	return 0;
}

/* The same for an empty scratch at an entry. Most plans begin by naming an argument, and many end with that. */
static __always_inline void run_plan_of_entry(struct scratch *scratch, struct task_state *state, __u32 first_step)
{
	__u32 index = first_step;
	const struct step *step = IS_LEAN ? bpf_map_lookup_elem(&steps, &index) : 0;

	if (step && step->operation == OP_DESCRIPTOR && !(step->flags & ~STEP_LAST) && step->left < REGISTER_RESULT) {
		name_descriptor(scratch, state, state->args[AT_MOST(step->left, REGISTER_RESULT - 1)]);
		if (step->flags & STEP_LAST)
			return;
		first_step++;
	}
	run_plan(scratch, state, first_step);
}
