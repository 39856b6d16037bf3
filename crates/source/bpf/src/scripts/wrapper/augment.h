/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* Turns what a script says about a system call into the tracer's own entry and exit records. */
#pragma once

#include "common.h"

#define SOCKET_ADDRESS_SIZE 128

/* The stages while a script runs. */
enum {
	DECIDING_ENTRY = STAGE_SCRIPT | 1,
	DECIDING_EXIT = STAGE_SCRIPT | 2,
	/* Added to those: */
	IS_SHOWN = 4, /* the call's records are sent; otherwise it is only counted */
	HAS_RESULT = 8, /* the script has sent the exit's fields, and the result is in `sp` */
};

static __always_inline bool is_deciding(const struct task_state *state, __u8 stage)
{
	return (state->stage & ~(IS_SHOWN | HAS_RESULT)) == stage;
}

/* How the events of raw_syscalls and syscalls begin. Arguments or the result follow. */
struct call_fields {
	__u64 common;
	__s32 number;
	__u32 padding;
};

/* Comes before each string that a script sends. */
struct string_head {
	__s32 size; /* with the NUL; not positive if the string could not be read */
	__s32 unused;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 2 * CALLS_PER_ABI);
	__type(key, __u32);
	__type(value, struct scripted_call);
} scripted_calls SEC(".maps");

/* Counts the outputs that did not begin with their tracepoint's fields. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} malformed SEC(".maps");

static __always_inline const struct scripted_call *scripted_at(__u32 index)
{
	return bpf_map_lookup_elem(&scripted_calls, &index);
}

static __always_inline bool admit_entry(struct task_state *state, __u64 task)
{
	__u64 regs = user_registers();
	__u32 index = call_index(task, regs, call_number(regs));
	const struct scripted_call *call = scripted_at(index);
	const struct call_plan *plan = plan_at(index);

	if (!call || !plan)
		return false;
	bool is_ours = state->flags & TASK_BEFORE_EXEC && !(plan->flags & CALL_EXECUTES);
	bool runs = !is_ours && is_target(state, task);

	if (call->entry_hook == hook.id) {
		state->call_index = index;
		bool is_shown = admit_call(state, task, regs, call_number(regs));

		state->stage = is_shown ? DECIDING_ENTRY | IS_SHOWN : sieve && state->sifted ? DECIDING_ENTRY : STAGE_SILENT;
		state->off_cpu = state->incomplete = 0;
		state->service = service_of(task);
	}
	return runs;
}

static __always_inline bool admit_exit(struct task_state *state, __u64 task, __u64 context)
{
	const struct scripted_call *call = scripted_at(state->call_index);
	__u64 regs = user_registers();

	if (state->stage != STAGE_OUTSIDE && call && call->exit_hook == hook.id && script_ends_call(state, task, regs, call_number(regs))) {
		__s64 result = kernel_u64(context + sizeof(struct call_fields));

		check_own_exit(state, task, call_number(regs), result);
		if (state->stage == STAGE_SENT || (sieve && state->stage == STAGE_SILENT && state->sifted)) {
			if (!is_running() || dies_in_call(task, result))
				return false;
			state->stage = DECIDING_EXIT | (state->stage == STAGE_SENT ? IS_SHOWN : 0);
			return true;
		}
		close_scripted_call(state);
	}
	return !(state->flags & TASK_BEFORE_EXEC) && is_target(state, task);
}

/* Whether a script's output begins with the fields of the current call's tracepoint. */
static __always_inline bool has_call_fields(__u64 output, __u64 size)
{
	if (size >= hook.size && kernel_u32(output + offsetof(struct call_fields, number)) == FIELD32(user_registers(), regs_number))
		return true;
	__u32 only = 0;
	__u64 *count = bpf_map_lookup_elem(&malformed, &only);

	if (count)
		__sync_fetch_and_add(count, 1);
	return false;
}

/*
 * probe_read_str ends a string that it cuts with a NUL like any other. It was cut if the
 * program's memory has the same last bytes, and goes on after them.
 */
static __always_inline bool was_cut(struct scratch *scratch, __u64 copy, __u64 original, __u64 size)
{
	__u64 tail = AT_MOST(size, sizeof(__u64));

	scratch->registers[0] = scratch->registers[1] = 0;
	bpf_probe_read_kernel(&scratch->registers[0], tail, (void *)(copy + size - tail));
	if (bpf_probe_read_user(&scratch->registers[1], tail, (void *)(original + size - tail)))
		return false;
	__u64 difference = scratch->registers[0] ^ scratch->registers[1], last = 8 * (tail - 1);

	return difference && !(scratch->registers[0] >> last) && difference >> last << last == difference;
}

/* Takes the next string from the output: `progress` is the place, `budget` what is left. */
static __always_inline void take_string(struct scratch *scratch, struct task_state *state, __u8 argument)
{
	if (argument >= 6 || scratch->budget <= sizeof(struct string_head) || scratch->used > FLUSH_AT)
		return;
	__s32 claimed = kernel_u32(scratch->progress);

	scratch->progress += sizeof(struct string_head);
	scratch->budget -= sizeof(struct string_head);
	if (claimed <= 0)
		return;
	__u64 size = smaller(claimed, scratch->budget), address = state->args[AT_MOST(argument, 5)];

	scratch->progress += size;
	scratch->budget -= size;
	if (bpf_probe_read_kernel(next_payload(scratch) + 1, AT_MOST(size, CHUNK), (void *)(scratch->progress - size)))
		return;
	/* Without its NUL, a string shows as cut. */
	size -= was_cut(scratch, scratch->progress - size, address, size);
	commit_payload(scratch, PAYLOAD_MEMORY, 0, address, smaller(size, CHUNK));
}

static __always_inline void take_address(struct scratch *scratch, struct task_state *state, __u64 argument)
{
	__u64 *arguments = &state->args[AT_MOST(argument, 4)];
	__u64 size = AT_MOST(smaller(scratch->budget, (__u32)arguments[1]), SOCKET_ADDRESS_SIZE);

	if (size && arguments[0] && !bpf_probe_read_kernel(next_payload(scratch) + 1, size, (void *)scratch->progress))
		commit_payload(scratch, PAYLOAD_MEMORY, 0, arguments[0], size);
}

static __always_inline void take_output(struct scratch *scratch, struct task_state *state)
{
	const struct scripted_call *call = scripted_at(state->call_index);
	__u64 arguments_size = AT_MOST(hook.size - sizeof(struct call_fields), sizeof(state->args));

	bpf_probe_read_kernel(state->args, arguments_size, (void *)(scratch->progress + sizeof(struct call_fields)));
	if (state->call_index >= CALLS_PER_ABI) {
#pragma unroll
		for (int i = 0; i < 6; i++)
			((__u32 *)&state->args[i])[1] = 0;
	}
	scratch->progress += hook.size;
	scratch->budget -= hook.size;
	if (!call)
		return;
	if (call->address != NO_ARGUMENT)
		return take_address(scratch, state, call->address);
#pragma unroll
	for (int i = 0; i < MAX_CALL_STRINGS; i++)
		take_string(scratch, state, call->strings[i]);
}

/* Sends the entry, with the script's output if `size` is not 0. */
static __always_inline void send_entry(struct task_state *state, __u64 output, __u64 size)
{
	bool is_shown = state->stage & IS_SHOWN;

	state->stage = STAGE_SILENT;
	if (!is_shown)
		return;
	struct scratch *scratch = claim_scratch_inline();

	state->sequence++;
	if (!scratch)
		return lose_call(state);
	scratch->progress = output;
	scratch->budget = size;
	if (size)
		take_output(scratch, state);
	__u64 regs = user_registers();
	struct enter_record *record = fill_entry(scratch, state, regs, call_number(regs), 0, state->service);

	if (EMIT_WITH_PAYLOADS(scratch, record))
		state->stage = STAGE_SENT;
	else
		lose_call(state);
	release_scratch(scratch);
}

static __always_inline void send_exit(struct task_state *state, __s64 result)
{
	struct exit_record record = { .sequence = state->sequence, .result = result, .off_cpu = state->off_cpu };

	fill_header(&record.header, RECORD_EXIT, state);
	stamp_exit(state, &record.header);
	state->stage = STAGE_SENT;
	if (!emit(&record.header, sizeof(record)))
		lose_call(state);
}
