/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * Finding out whether the kernel may have skipped a hook for this thread. It skips a program on a
 * CPU where another task was preempted inside that program, or inside a system call on a BPF map.
 * So for one thread, a hook goes from running to being skipped, or back, only across a context
 * switch. The kernel also counts each skip. A doubt needs both: enough switches, and a count that
 * has risen.
 */
#pragma once

#include "calls/names.h"
#include "tasks/target.h"

static __always_inline __u32 switches_of(__u64 task)
{
	return FIELD32(task, task_voluntary_switches) + FIELD32(task, task_forced_switches);
}

/* Skips before this moment do not matter to the thread any more. */
static __always_inline void watch_for_skips(struct task_state *state, __u64 task)
{
	struct status *now = IS_SET(CONFIG_MAY_SKIP) ? get_status() : 0;

	if (!now)
		return;
	state->switches = switches_of(task);
	state->skip_epoch = now->skip_epoch;
}

/*
 * The kernel keeps its counts for each CPU. All such memory of one CPU lies at the same distance
 * from that of another, so a count is found from the same CPU's scratch.
 */
static long add_misses(__u64 cpu, __u64 *sum)
{
	__u32 first = 0;
	struct status *now = get_status();
	void *scratch = bpf_map_lookup_percpu_elem(&scratches, &first, cpu);

	if (!now || !scratch)
		return LOOP_DONE;
	__u64 distance = distance_between(scratch, now);

	*sum += kernel_u64(now->miss_counters[SKIPPED_ENTRY] + distance) + kernel_u64(now->miss_counters[SKIPPED_EXIT] + distance);
	return LOOP_AGAIN;
}

/* Whether any hook was skipped since `watch_for_skips`. Global, to be verified once. */
__noinline int has_seen_skips(struct task_state *state)
{
	struct status *now = get_status();

	if (!IS_SET(CONFIG_MAY_SKIP) || !now || !state)
		return false;
	__u64 misses = now->dropped[SKIPPED_ENTRY] + now->dropped[SKIPPED_EXIT];

	bpf_loop(config.cpu_count, add_misses, &misses, 0);
	if (misses != now->known_misses) {
		/* In this order, or another CPU could find both unchanged. */
		__sync_fetch_and_add(&now->skip_epoch, 1);
		__sync_lock_test_and_set(&now->known_misses, misses);
	}
	return (__u32)*(volatile __u64 *)&now->skip_epoch != state->skip_epoch;
}

/* `least_switches` is how many context switches the suspected mishap would take. */
static __always_inline bool may_have_missed(struct task_state *state, __u64 task, __u32 least_switches)
{
	return IS_SET(CONFIG_MAY_SKIP) && switches_of(task) - state->switches >= least_switches && has_seen_skips(state);
}

static __always_inline __u64 miss_counter_of(__u32 descriptor)
{
	__u64 program = FIELD64(file_of(bpf_get_current_task(), descriptor), file_private);

	return AT(FIELD64(program, program_stats), stats_misses);
}

/* The loader runs this once, with its descriptors of the hooks at the entry and the exit. */
SEC("raw_tp")
int sysbeam_locate(__u64 *context)
{
	struct status *now = get_status();

	if (!now)
		return 0;
	__u64 shift = address_of(now) - FIELD64(address_of(&scratches), array_per_cpu_values);

	now->miss_counters[SKIPPED_ENTRY] = miss_counter_of(context[0]) + shift;
	now->miss_counters[SKIPPED_EXIT] = miss_counter_of(context[1]) + shift;
	return 0;
}

/* For tests: draws whether to act as if the kernel had skipped this run. Global, to be verified once. */
__noinline int draw_drop(__u32 what)
{
	if (!IS_SET(CONFIG_DROPS_RUNS))
		return false;
	struct task_state *state = bpf_task_storage_get(&tasks, bpf_get_current_task_btf(), 0, 0);
	struct status *now = get_status();

	if (!state || !now || !now->running)
		return false;
	if (mix(mix(config.drop_seed, __sync_fetch_and_add(&now->draws, 1)), 0) % config.drop_one_in)
		return false;
	__sync_fetch_and_add(&now->dropped[AT_MOST(what, SKIPPED_OTHER)], 1);
	/* As few context switches as a real skip takes; see check_own_exit. */
	state->switches -= what == SKIPPED_ENTRY || IS_CLASSIC;
	return true;
}

static __always_inline bool is_dropped(__u32 what)
{
	return IS_SET(CONFIG_DROPS_RUNS) && draw_drop(what);
}
