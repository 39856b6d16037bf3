/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * Filters and counts around the hooks in calls.h. If a filter needs a call's result or
 * duration, the entry is deferred until then (deferred.h).
 */
#pragma once

#include "calls/interpreter.h"
#include "counts/tally.h"

#define MAX_ERRNO 4095

enum {
	SIFTED_WANTED = 1, /* the target's, and not rejected at its entry */
	SIFTED_TIMED = 2,
	SIFTED_UNDECIDED = 4, /* the verdict needs the exit */
	SIFTED_UNSURE = 8, /* the filter needs a duration that is not known */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 2 * CALLS_PER_ABI);
	__type(key, __u32);
	__type(value, struct rule);
} rules SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, MAX_CALL_TESTS);
	__type(key, __u32);
	__type(value, struct call_test);
} call_tests SEC(".maps");

static __always_inline const struct rule *rule_of(const struct task_state *state)
{
	__u32 index = state->call_index;

	return bpf_map_lookup_elem(&rules, &index);
}

struct trial {
	struct task_state *state;
	__u64 task;
	__u64 result;
	__u32 error;
	__u32 is_at_exit;
};

static __always_inline __u64 value_of(const struct trial *trial, __u8 source)
{
	const struct task_state *state = trial->state;

	switch (source) {
	case SOURCE_RESULT: return trial->result;
	case SOURCE_ERRNO: return trial->error;
	case SOURCE_DURATION: return state->ended - state->entered;
	case SOURCE_PID: return state->pid;
	case SOURCE_TID: return state->tid;
	case SOURCE_COMM_START: return kernel_u64(trial->task + OFFSET(task_comm));
	case SOURCE_COMM_END: return kernel_u64(trial->task + OFFSET(task_comm) + 8);
	default: return state->args[AT_MOST(source, 5)];
	}
}

static __always_inline long take_test(struct trial *trial)
{
	struct task_state *state = trial->state;
	__u32 index = state->next_test;
	const struct call_test *test = bpf_map_lookup_elem(&call_tests, &index);

	if (!test || index <= SIEVE_ACCEPT || (test->flags & CALL_TEST_AT_EXIT && !trial->is_at_exit))
		return LOOP_DONE;
	if (test->source == SOURCE_DURATION && !(state->sifted & SIFTED_TIMED)) {
		state->sifted |= SIFTED_UNSURE;
		state->next_test = SIEVE_ACCEPT;
		return LOOP_DONE;
	}
	__u64 value = value_of(trial, test->source), other = test->value;
	__u32 spare = (64 - 8u * test->size) % 64;
	bool holds;

	if (test->flags & CALL_TEST_INDIRECT) {
		__u32 word;

		bpf_probe_read_user(&word, sizeof(word), (void *)value);
		value = word;
	}
	value = test->flags & CALL_TEST_SIGNED ? (__u64)((__s64)(value << spare) >> spare) : value << spare >> spare;
	/* With its top bit turned, a signed number is ordered as an unsigned one. */
	__u64 turn = (__u64)(test->flags & CALL_TEST_SIGNED) << 63;

	switch (test->comparison) {
	case COMPARE_EQUAL: holds = value == other; break;
	case COMPARE_LESS: holds = (value ^ turn) < (other ^ turn); break;
	case COMPARE_GREATER: holds = (value ^ turn) > (other ^ turn); break;
	default: holds = value & other;
	}
	state->next_test = holds ? test->if_true : test->if_false;
	return state->next_test > SIEVE_ACCEPT ? LOOP_AGAIN : LOOP_DONE;
}

static long run_test(__u64 round, struct trial *trial) { return take_test(trial); }

/* Goes on with the call's tests, as far as is possible now. Global, to be verified once. */
__noinline int run_tests(struct task_state *state, __u64 task, __u64 result, __u32 error, __u32 is_at_exit)
{
	struct trial trial = { state, task, result, error, is_at_exit };

	/* Most filters are decided by their first test, which spares the loop. */
	if (sieve & SIEVE_FILTERS && state && state->next_test > SIEVE_ACCEPT && take_test(&trial) == LOOP_AGAIN)
		bpf_loop(MAX_CALL_TESTS, run_test, &trial, 0);
	return 0;
}

static __always_inline bool sends_calls(void)
{
	if (ONLY_COUNTS)
		return false;
	if (!(sieve & SIEVE_QUIET))
		return true;
	struct status *now = get_status();

	return now && now->sends_calls;
}

/* Takes a call of the target's, with its arguments saved. Returns whether its entry is to be captured, which gives it its time. */
static __always_inline bool sift_entry(struct task_state *state, __u64 task, __s32 number)
{
	const struct rule *rule = sieve & (SIEVE_FILTERS | SIEVE_BY_FILE) ? rule_of(state) : 0;

	if (is_delayed())
		return false;
	state->next_test = rule ? rule->first_test : SIEVE_ACCEPT;
	if (sieve & SIEVE_FILTERS)
		run_tests(state, task, 0, 0, false);
	if (state->next_test == SIEVE_REJECT)
		return false;
	if (sieve & SIEVE_BY_FILE && rule) {
		state->files[0] = state->files[1] = 0;
		if (rule->files[0] < SOURCE_RESULT)
			note_file(state, task, 0, state->args[AT_MOST(rule->files[0], 5)]);
		if (rule->files[1] < SOURCE_RESULT)
			note_file(state, task, 1, state->args[AT_MOST(rule->files[1], 5)]);
	}
	state->number = number;
	state->off_cpu = 0;
	state->sifted = SIFTED_WANTED | SIFTED_TIMED | (state->next_test == SIEVE_ACCEPT ? 0 : SIFTED_UNDECIDED);
	if (sends_calls())
		return true;
	state->entered = bpf_ktime_get_ns();
	return false;
}

static __always_inline __u32 error_of(const struct task_state *state, __s64 result)
{
	if (state->call_index >= CALLS_PER_ABI)
		result = (__s32)result;
	if ((__u64)result < (__u64)-MAX_ERRNO)
		return 0;
	return has_plan_flag(state, CALL_NEVER_FAILS) ? 0 : -result;
}

#define IN_KEY(field, value) ((__u64)(value) << 8 * (__builtin_offsetof(struct cell_key, field) - sizeof(__u64)))

static __always_inline void count_exit(struct task_state *state, __u64 task, __u64 result, __u32 error)
{
	bool is_timed = state->sifted & SIFTED_TIMED;
	/* `off_cpu` stays 0 unless CPU time is asked for. It can begin to grow just before `entered`. */
	__s64 on_cpu = state->ended - state->entered - state->off_cpu;
	__u64 time = is_timed && on_cpu > 0 ? on_cpu : 0;
	__u8 abi = state->call_index >= CALLS_PER_ABI ? config.compat_abi : config.native_abi;
	/* A call inside a multiplexer counts under the number that the tables give it. */
	__s32 planned = state->call_index % CALLS_PER_ABI, number = planned < CALLS_PER_ABI - 1 ? planned : state->number;
	__u64 bucket = is_timed ? bucket_of(time) : UNTIMED;
	struct cell_key key __attribute__((aligned(8))) = {};

	/* In one store, since it is read as one word and the CPU would wait for several. */
	((__u64 *)&key)[1] = (__u32)number | IN_KEY(error, error) | IN_KEY(bucket, bucket) | IN_KEY(abi_and_flags, abi << 4);
	if (error)
		result = 0;
	if (sieve & SIEVE_BY_FILE) {
		const struct rule *rule = rule_of(state);

		if (rule && rule->files[0] == SOURCE_RESULT && !error)
			note_file(state, task, 0, result);
		key.file = state->files[0];
	}
	count_call(state, task, &key, time, result);
	if (sieve & SIEVE_BY_FILE && state->files[1]) {
		key.file = state->files[1];
		key.abi_and_flags |= CELL_SECOND_FILE;
		count_call(state, task, &key, time, result);
	}
}

/* Takes the exit of a wanted call, and returns whether it is to be shown. Global, to be verified once. */
__noinline int sift_exit(struct task_state *state, __u64 task, __s64 result, __u32 has_result)
{
	KEEP_ARGUMENT(has_result);
	if (!sieve || !state)
		return false;
	state->ended = bpf_ktime_get_ns();
	__u32 error = error_of(state, result);

	if (sieve & SIEVE_FILTERS)
		run_tests(state, task, result, error, true);
	if (state->next_test == SIEVE_REJECT)
		return false;
	if (sieve & SIEVE_COUNTS && has_result && !(state->sifted & SIFTED_UNSURE))
		count_exit(state, task, result, error);
	return !(sieve & SIEVE_QUIET);
}

/* A call's records, its filter and its count all go by the same two times. */
static __always_inline void stamp_entry(struct task_state *state, const struct header *header)
{
	if (sieve && state->sifted & SIFTED_TIMED)
		state->entered = header->time;
}

static __always_inline void stamp_exit(const struct task_state *state, struct header *header)
{
	if (sieve && state->sifted & SIFTED_TIMED)
		header->time = state->ended;
}
