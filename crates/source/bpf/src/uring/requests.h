/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * io_uring's requests. Each has a `task_state` of its own while it is in flight, so plans,
 * filters and counts take it for a call. Only the submission runs a plan: a completion may
 * come in any task, and each program that runs plans adds to the time to start.
 */
#pragma once

#include "calls/calls.h"
#include "multishot.h"
#include "urings.h"

#define PF_IO_WORKER 0x10
#define CQE_SIZE 16
enum { CQE_RESULT = 8, CQE_FLAGS = 12 };

struct request {
	struct request_facts facts;
	struct task_state call;
};

/* The requests in flight, by their address. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_REQUESTS);
	__type(key, __u64);
	__type(value, struct request);
} requests SEC(".maps");

/* What a new one is made from, since the stack has no room for that. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct request);
} blank_request SEC(".maps");

static __always_inline struct request *request_at(__u64 address)
{
	return bpf_map_lookup_elem(&requests, &address);
}

static __always_inline struct request *add_request(__u64 address)
{
	__u32 only = 0;
	struct request *blank = bpf_map_lookup_elem(&blank_request, &only);

	if (!blank || bpf_map_update_elem(&requests, &address, blank, 0))
		return 0;
	return bpf_map_lookup_elem(&requests, &address);
}

/* A ring's polling thread is made without a fork, so it goes by its process's mark. */
static __always_inline struct task_state *submitter_state(__u64 task)
{
	struct task_struct *current = bpf_get_current_task_btf();

	if (!(FIELD32(task, task_flags) & PF_IO_WORKER))
		return state_of(current, task);
	return state_of(*(struct task_struct **)((__u8 *)current + OFFSET(task_leader)), FIELD64(task, task_leader));
}

/* Sends a completion with these `completion_flag`s, or counts it as lost. Global, for the stack's sake. */
__noinline int send_completion(struct request *request, __s32 result, __u32 flags)
{
	if (!request)
		return 0;
	struct {
		struct completion_record record;
		struct payload since;
	} sent = {
		{ .id = request->facts.id, .result = result, .flags = flags },
		{ .kind = PAYLOAD_SINCE, .key = request->facts.last_completed },
	};
	/* The loss of a submission stands for that of its last completion. */
	bool is_lost = request->facts.traits & TRAIT_LOST ? flags & COMPLETION_MORE : flags & COMPLETION_LOST;

	fill_header(&sent.record.header, RECORD_COMPLETION, &request->call);
	if (!(flags & (EXIT_NO_RESULT | COMPLETION_LOST)))
		stamp_exit(&request->call, &sent.record.header);
	request->facts.last_completed = request->call.entered = sent.record.header.time;
	if (request->call.stage == STAGE_SENT)
		is_lost |= !emit(&sent.record.header, sent.since.key ? sizeof(sent) : sizeof(sent.record));
	if (is_lost && request->facts.traits & TRAIT_WANTED)
		count_lost();
	return 0;
}

static __always_inline void remove_request(struct request *request, __u64 address)
{
	list_multishot(&request->facts, address, -1);
	bpf_map_delete_elem(&requests, &address);
}

/* Ends the address's earlier request, if no last completion was seen of that. Global, for the stack's sake. */
__noinline int end_earlier_request(__u64 address)
{
	struct request *request = request_at(address);

	if (!request || !is_running())
		return 0;
	bool is_silent = has_ended_silently(&request->facts, FIELD64(address, io_request_ring));

	send_completion(request, 0, is_silent ? EXIT_NO_RESULT : COMPLETION_LOST);
	remove_request(request, address);
	return 0;
}

/* Follows the submission on its ring, and returns whether it is the target's. Global, for the stack's sake. */
__noinline int is_targets_request(__u64 address, __u64 task)
{
	struct task_state *submitter = submitter_state(task);
	bool is_targets = submitter && is_target(submitter, task);
	__u64 ring = FIELD64(address, io_request_ring);
	struct uring *uring = uring_at(ring);

	if (!uring) {
		if (!is_targets)
			return false;
		add_uring(ring);
		uring = uring_at(ring);
	}
	__u32 missed = follow_submission(uring, address);
	struct status *now = is_targets && missed ? get_status() : 0;

	if (now)
		__sync_fetch_and_add(&now->lost, missed);
	return is_targets;
}

/* A request can give a poll another user_data. Global, for the stack's sake. */
__noinline int follow_poll_update(__u64 ring, __u64 entry)
{
	if (opcode_of(entry) != IORING_OP_POLL_REMOVE || !(kernel_u32(entry + SQE_LEN) & IORING_POLL_UPDATE_USER_DATA))
		return 0;
	const struct bearers *bearers = bearers_of(ring, kernel_u64(entry + SQE_ADDR));
	__u64 address = bearers && bearers->count == 1 ? bearers->addresses : 0;
	struct request *poll = request_at(address);

	if (!poll || poll->call.call_index != FIRST_REQUEST + IORING_OP_POLL_ADD)
		return 0;
	list_multishot(&poll->facts, address, -1);
	poll->facts.user_data = kernel_u64(entry + SQE_OFF);
	list_multishot(&poll->facts, address, 1);
	return 0;
}

/* Makes the request a call of the submitter's. Global, to be verified once. */
__noinline int adopt_request(struct request *request, __u64 task)
{
	struct task_state *submitter = submitter_state(task);

	if (!request || !submitter)
		return 0;
	struct task_state *call = &request->call;

	call->pid = submitter->pid;
	call->tid = submitter->tid;
	call->flags = submitter->flags;
	call->sequence = ~submitter->requests++;
	call->stage = STAGE_SILENT;
	if (FIELD32(task, task_flags) & PF_IO_WORKER) {
		call->tid = visible_id(task);
		call->flags |= TASK_LENT;
	}
	request->facts.id = mix(mix(0, bpf_ktime_get_ns()), (__u64)call->tid << 32 | call->sequence);
	request->facts.submitter = task;
	return 0;
}

/* Global, to be verified only where it is needed. */
__noinline int multishot_trait(__u64 address)
{
	const struct uring *uring = uring_at(FIELD64(address, io_request_ring));

	return uring ? is_multishot(uring->entry) * TRAIT_MULTISHOT : 0;
}

/* Keeps a state for the target's request if it needs one, and returns whether it is selected. Global, for the stack's sake. */
__noinline int admit_request(__u64 address, __u64 task, __u32 traits)
{
	__u64 ring = FIELD64(address, io_request_ring);
	const struct uring *uring = uring_at(ring);
	__u64 entry = uring ? uring->entry : 0;
	__u32 opcode = entry ? opcode_of(entry) : FIELD16(address, io_request_opcode) & 0xff;
	__u32 index = FIRST_REQUEST + smaller(opcode, REQUEST_KINDS - 1);
	const struct call_plan *plan = plan_at(index);

	traits |= (plan && plan->flags & CALL_SELECTED) * TRAIT_WANTED;
	struct request *request = uring && entry && traits ? add_request(address) : 0;

	if (!uring || !request) {
		if (traits & TRAIT_WANTED)
			count_lost();
		return false;
	}
	request->facts.uring = ring;
	request->facts.serial = uring->serial;
	request->facts.user_data = FIELD64(address, io_request_user_data);
	request->facts.traits = traits | uring->chain / CHAIN_MAY_BE_SILENT % 2 * TRAIT_MAY_BE_SILENT;
	request->facts.opcode = opcode;
	request->call.call_index = index;
	save_entry(&request->call, entry, uring->chain & CHAIN_MAY_FILL);
	adopt_request(request, task);
	return traits & TRAIT_WANTED;
}

/* Returns whether the request is to be sent. None is deferred: its path may be gone at its end. Global, for the stack's sake. */
__noinline int sift_request(__u64 address, __u64 task)
{
	struct request *request = sieve ? request_at(address) : 0;

	if (!request)
		return false;
	KEEP_ARGUMENT(task);
	sift_entry(&request->call, task, request->call.call_index);
	if (!request->call.sifted) {
		request->facts.traits &= ~TRAIT_WANTED;
		if (!(request->facts.traits & TRAIT_MULTISHOT))
			bpf_map_delete_elem(&requests, &address);
		return false;
	}
	request->call.entered = bpf_ktime_get_ns();
	return sends_calls();
}

/* Global, for the stack's sake. */
__noinline int emit_request(struct scratch *scratch, struct request *request)
{
	if (!scratch || !request)
		return false;
	struct enter_record *record = FIXED_PART(scratch, struct enter_record);
	struct task_state *call = &request->call;

	record->sequence = call->sequence;
	record->number = FIRST_REQUEST + request->facts.opcode;
	__builtin_memcpy(record->args, call->args, sizeof(record->args));
	record->ip = request->facts.id;
	record->sp = call->sp;
	copy_comm(record->comm, scratch->task);
	*(__u64 *)&record->abi = config.native_abi;
	record->service = service_of(scratch->task);
	fill_header(&record->header, RECORD_REQUEST, call);
	stamp_entry(call, &record->header);
	return EMIT_WITH_PAYLOADS(scratch, record);
}

static __always_inline void send_request(struct request *request, __u64 task, bool runs_plan)
{
	struct scratch *scratch = claim_scratch(task);
	const struct call_plan *plan = plan_at(request->call.call_index);

	if (scratch) {
		if (runs_plan && plan && plan->at_entry)
			run_plan(scratch, &request->call, plan->at_entry);
		if (emit_request(scratch, request))
			request->call.stage = STAGE_SENT;
		release_scratch(scratch);
	}
	if (request->call.stage != STAGE_SENT) {
		request->facts.traits |= TRAIT_LOST;
		count_lost();
	}
}

/* Readies the finding of the completions that will come without an address. Global, for the stack's sake. */
__noinline int expect_completions(__u64 address)
{
	__u64 ring = FIELD64(address, io_request_ring);
	const struct uring *uring = uring_at(ring);
	struct request *request = request_at(address);

	if (request)
		list_multishot(&request->facts, address, 1);
	if (uring && uring->entry)
		follow_poll_update(ring, uring->entry);
	return 0;
}

/* The kernel has read an entry. One that it has refused, it will complete with the error. */
static __always_inline int submit(__u64 address, bool is_refused)
{
	__u64 task = bpf_get_current_task();

	end_earlier_request(address);
	if (!is_targets_request(address, task))
		return 0;
	bool is_sent = admit_request(address, task, is_refused ? 0 : multishot_trait(address)) && (!sieve || sift_request(address, task));

	if (!is_refused)
		expect_completions(address);
	struct request *request = is_sent && !ONLY_COUNTS ? request_at(address) : 0;

	if (request)
		send_request(request, task, !is_refused);
	return 0;
}

/* Filters and counts take each completion for the end of a call. */
static __always_inline void sift_completion(struct request *request, __s32 result)
{
	__u16 next_test = request->call.next_test;

	if (request->facts.submitter != bpf_get_current_task())
		request->call.flags |= TASK_LENT;
	sift_exit(&request->call, request->facts.submitter, result, true);
	request->call.next_test = next_test;
}

/* Returns COMPLETION_LOST unless the completion is certainly the request's. Global, for the stack's sake. */
__noinline int doubt_completion(struct request *request, __u64 address)
{
	__u64 ring = FIELD64(address, io_request_ring);
	const struct uring *uring = uring_at(ring);

	if (!request || !uring || !is_own_completion(&request->facts, uring, ring))
		return COMPLETION_LOST;
	/* Only a poll's user_data can be changed. */
	if (request->facts.opcode != IORING_OP_POLL_ADD && request->facts.user_data != FIELD64(address, io_request_user_data))
		return COMPLETION_LOST;
	return 0;
}

/* `flags` is COMPLETION_MORE or 0. Inline, since the verifier allows only eight frames. */
static __always_inline int complete_request(__u64 address, __s32 result, __u32 flags)
{
	struct request *request = request_at(address);

	if (!request || !is_running())
		return 0;
	flags |= doubt_completion(request, address);
	if (sieve && !(flags & COMPLETION_LOST) && request->facts.traits & TRAIT_WANTED)
		sift_completion(request, result);
	send_completion(request, result, flags);
	if (!(flags & COMPLETION_MORE))
		remove_request(request, address);
	return 0;
}

/* The kernel has put a completion into the queue of `ring`. With a request's last one, it gives the `address`. */
static __always_inline int complete(__u64 ring, __u64 address, __u64 user_data, __s32 result, __u32 flags)
{
	struct uring *uring = uring_at(ring);

	if (!uring)
		return 0;
	follow_completion(uring, ring, flags);
	/* That the buffer of a zero-copy send is free again is told by a request of the kernel's own. */
	if (flags & IORING_CQE_F_NOTIF)
		return 0;
	__u32 goes_on = address ? 0 : COMPLETION_MORE;

	if (!address) {
		const struct bearers *bearers = flags & IORING_CQE_F_MORE ? bearers_of(ring, user_data) : 0;

		if (!bearers || !bearers->wanted || !is_running())
			return 0;
		if (bearers->count != 1) {
			count_lost();
			return 0;
		}
		address = bearers->addresses;
	}
	return complete_request(address, result, goes_on);
}

/* The classic tracepoints' fields begin with the ring and the request. */
SEC("raw_tp/io_uring_submit_req")
int sysbeam_submit(__u64 *context)
{
	if (!is_dropped(SKIPPED_OTHER))
		submit(IS_CLASSIC ? CONTEXT_WORD(context, 2) : CONTEXT_WORD(context, 0), false);
	return PASS_ON;
}

SEC("raw_tp/io_uring_req_failed")
int sysbeam_refused(__u64 *context)
{
	submit(IS_CLASSIC ? CONTEXT_WORD(context, 2) : CONTEXT_WORD(context, 1), true);
	return PASS_ON;
}

SEC("raw_tp/io_uring_complete")
int sysbeam_done(__u64 *context)
{
	__u64 ring, address, user_data, rest[2];

	if (is_dropped(SKIPPED_OTHER))
		return PASS_ON;
	if (IS_CLASSIC) {
		ring = CONTEXT_WORD(context, 1);
		address = CONTEXT_WORD(context, 2);
		user_data = CONTEXT_WORD(context, 3);
		rest[0] = CONTEXT_WORD(context, 4);
		rest[1] = rest[0] >> 32;
	} else {
		__u64 third = user_data = CONTEXT_WORD(context, 2);

		ring = CONTEXT_WORD(context, 0);
		address = CONTEXT_WORD(context, 1);
		/* Recent kernels pass the completion's place in the queue, and older ones its three fields. */
		if (FIELD64(ring, io_completed_next) - third - 1 < 2 * CQE_SIZE) {
			user_data = kernel_u64(third);
			rest[0] = kernel_u32(third + CQE_RESULT);
			rest[1] = kernel_u32(third + CQE_FLAGS);
		} else {
			bpf_probe_read_kernel(rest, sizeof(rest), (void *)address_of(context) + 3 * sizeof(__u64));
		}
	}
	complete(ring, address, user_data, rest[0], rest[1]);
	return PASS_ON;
}
