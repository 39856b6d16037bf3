/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * io_uring's requests. Each has a `task_state` of its own while it is in flight, so plans,
 * filters and counts take it for a call. Only the submission runs a plan: a completion may
 * come in any task, and each program that runs plans adds to the time to start.
 */
#pragma once

#include "calls.h"

#define MAX_REQUESTS 32768
#define PF_IO_WORKER 0x10

/* From the UAPI's linux/io_uring.h. */
#define IORING_SETUP_SQE128 (1 << 10)
#define IOSQE_FIXED_FILE 1
enum { SQE_FD = 4, SQE_OFF = 8, SQE_ADDR = 16, SQE_LEN = 24, SQE_OP_FLAGS = 28, SQE_USER_DATA = 32, SQE_SLOT = 44, SQE_SIZE = 64 };

/* The requests in flight, by their address. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_REQUESTS);
	__type(key, __u64);
	__type(value, struct task_state);
} requests SEC(".maps");

/* A ring's polling thread is made without a fork, so it goes by its process's mark. */
static __always_inline struct task_state *submitter_state(__u64 task)
{
	struct task_struct *current = bpf_get_current_task_btf();

	if (!(FIELD32(task, task_flags) & PF_IO_WORKER))
		return state_of(current, task);
	return state_of(*(struct task_struct **)((__u8 *)current + OFFSET(task_leader)), FIELD64(task, task_leader));
}

static __always_inline void end_request(struct task_state *state, __u64 request, __s64 result, __u32 flags)
{
	struct completion_record record = { .id = state->request_id, .result = result, .flags = flags };

	if (is_running()) {
		fill_header(&record.header, RECORD_COMPLETION, state);
		if (!flags)
			stamp_exit(state, &record.header);
		if (state->stage == STAGE_SENT && !emit(&record.header, sizeof(record)))
			count_lost();
		bpf_map_delete_elem(&requests, &request);
	}
}

/* Ends the address's last request, if that posted no completion. Global, for the stack's sake. */
__noinline int end_silent_request(__u64 request)
{
	struct task_state *state = bpf_map_lookup_elem(&requests, &request);

	if (state)
		end_request(state, request, 0, EXIT_NO_RESULT);
	return 0;
}

/* The entry that lies `back` places before the queue's head. */
static __always_inline __u64 entry_before_head(__u64 ring, __u32 back)
{
	__u32 mask = FIELD32(ring, io_queue_size) - 1, index = FIELD32(ring, io_queue_head) - back & mask;
	__u64 order = FIELD64(ring, io_queue_order);

	if (order)
		index = kernel_u32(order + 4ull * index) & mask;
	return FIELD64(ring, io_queue_entries) + (__u64)index * SQE_SIZE * (1 + (FIELD32(ring, io_ring_flags) / IORING_SETUP_SQE128 & 1));
}

/* Fills in the registers that `describe/io_uring_requests.abi` lists. False if the entry has been overwritten. */
static __always_inline bool save_entry(struct task_state *state, __u64 request)
{
	__u64 ring = FIELD64(request, io_request_ring), user_data = FIELD64(request, io_request_user_data);
	__u64 entry = entry_before_head(ring, 1);

	/* In a queue of mixed sizes, an entry can take two places. */
	if (kernel_u64(entry + SQE_USER_DATA) != user_data)
		entry = entry_before_head(ring, 2);
	__u64 flags = kernel_u16(entry) >> 8, fd = kernel_u32(entry + SQE_FD);

	state->args[0] = (__s32)(fd | -(flags & IOSQE_FIXED_FILE));
	state->args[1] = kernel_u64(entry + SQE_ADDR);
	state->args[2] = kernel_u32(entry + SQE_LEN);
	state->args[3] = kernel_u64(entry + SQE_OFF);
	state->args[4] = kernel_u32(entry + SQE_OP_FLAGS);
	state->args[5] = user_data;
	state->sp = fd << 32 | flags | (FIELD64(ring, io_ring_chain) ? REQUEST_IN_CHAIN : 0);
	state->sp |= kernel_u32(entry + SQE_SLOT) ? REQUEST_HAS_SLOT : 0;
	return kernel_u64(entry + SQE_USER_DATA) == user_data;
}

/* Keeps a state for the request if it is wanted, with the stage that it is to reach. Global, for the stack's sake. */
__noinline int admit_request(__u64 request, __u64 task)
{
	struct task_state *submitter = submitter_state(task);

	if (!submitter)
		return false;
	__u32 index = FIRST_REQUEST + (FIELD16(request, io_request_opcode) & 0xff);

	index = smaller(index, FIRST_REQUEST + REQUEST_KINDS - 1);
	if (!is_selected(submitter, plan_at(index), task))
		return false;
	bpf_map_update_elem(&requests, &request, submitter, 0);
	struct task_state *state = bpf_map_lookup_elem(&requests, &request);

	if (!state || !save_entry(state, request)) {
		bpf_map_delete_elem(&requests, &request);
		count_lost();
		return false;
	}
	if (FIELD32(task, task_flags) & PF_IO_WORKER) {
		state->tid = visible_id(task);
		state->flags |= TASK_LENT;
	}
	state->call_index = index;
	state->sequence = ~submitter->requests++;
	state->request_id = mix(mix(0, bpf_ktime_get_ns()), (__u64)state->tid << 32 | state->sequence);
	state->submitter = task;
	state->stage = STAGE_SILENT;
	state->sifted = 0;
	forget_names(state);
	return true;
}

/* Returns whether the request is to be sent. None is put off: its path may be gone at its end. Global, for the stack's sake. */
__noinline int sift_request(__u64 request, __u64 task)
{
	struct task_state *state = sieve ? bpf_map_lookup_elem(&requests, &request) : 0;

	if (!state)
		return false;
	KEEP_ARGUMENT(task);
	sift_entry(state, task, state->call_index);
	if (!state->sifted) {
		bpf_map_delete_elem(&requests, &request);
		return false;
	}
	state->sifted &= ~SIFTED_PUT_OFF;
	return sends_calls();
}

/* Global, for the stack's sake. */
__noinline int emit_request(struct scratch *scratch, struct task_state *state)
{
	if (!scratch || !state)
		return false;
	struct enter_record *record = FIXED_PART(scratch, struct enter_record);

	record->sequence = state->sequence;
	record->number = state->call_index;
	__builtin_memcpy(record->args, state->args, sizeof(record->args));
	record->ip = state->request_id;
	record->sp = state->sp;
	copy_comm(record->comm, scratch->task);
	*(__u64 *)&record->abi = config.native_abi;
	fill_header(&record->header, RECORD_REQUEST, state);
	stamp_entry(state, &record->header);
	return EMIT_WITH_PAYLOADS(scratch, record);
}

static __always_inline int submit(__u64 request, bool runs_plan)
{
	__u64 task = bpf_get_current_task();

	end_silent_request(request);
	if (!admit_request(request, task) || (sieve && !sift_request(request, task)) || ONLY_COUNTS)
		return 0;
	struct task_state *state = bpf_map_lookup_elem(&requests, &request);

	if (!state)
		return 0;
	struct scratch *scratch = claim_scratch(task);
	const struct call_plan *plan = plan_at(state->call_index);

	if (scratch) {
		if (runs_plan && plan && plan->at_entry)
			run_plan(scratch, state, plan->at_entry);
		if (emit_request(scratch, state))
			state->stage = STAGE_SENT;
		release_scratch(scratch);
	}
	if (state->stage != STAGE_SENT)
		count_lost();
	return 0;
}

SEC("raw_tp/io_uring_submit_req")
int sysbeam_submit(__u64 *context)
{
	return submit(context[0], true);
}

/* The kernel has refused an entry, and will complete it with the error. */
SEC("raw_tp/io_uring_req_failed")
int sysbeam_refused(__u64 *context)
{
	return submit(context[1], false);
}

/* Global, for the stack's sake. */
__noinline int complete_request(struct task_state *state, __u64 request, __s64 result)
{
	if (state)
		end_request(state, request, result, 0);
	return 0;
}

SEC("raw_tp/io_uring_complete")
int sysbeam_done(__u64 *context)
{
	__u64 request = context[1];
	struct task_state *state = bpf_map_lookup_elem(&requests, &request);

	if (!state || state->args[5] != FIELD64(request, io_request_user_data))
		return 0;
	__s32 result = FIELD32(request, io_request_result);

	if (sieve && is_running()) {
		if (state->submitter != bpf_get_current_task())
			state->flags |= TASK_LENT;
		sift_exit(state, state->submitter, result, true);
	}
	complete_request(state, request, result);
	return 0;
}
