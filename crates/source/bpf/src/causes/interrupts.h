/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* Whether a hook runs in an interrupt, where the current task is only a bystander, and in which. */
#pragma once

#include "base.h"

/* From the kernel's linux/preempt.h and linux/interrupt.h. */
#define SERVING_SOFTIRQ 0x100
#define IN_HARDIRQ_OR_NMI 0x00ff0000
#define IN_HARDIRQ_OR_NMI_MOVED 0x7f000000 /* where the count also says how often interrupts are disabled */
enum { TIMER_SOFTIRQ = 1, NET_TX_SOFTIRQ, NET_RX_SOFTIRQ, BLOCK_SOFTIRQ, HRTIMER_SOFTIRQ = 8 };

struct interrupts {
	__u32 softirq; /* the latest to begin */
	__u32 in_hard_timer;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct interrupts);
} interrupts SEC(".maps");

static __always_inline struct interrupts *interrupts_of_cpu(void)
{
	__u32 only = 0;

	return bpf_map_lookup_elem(&interrupts, &only);
}

/* mod.rs asks the same. */
static __always_inline bool can_tell_interrupts(void)
{
	return OFFSET(task_preempt_count) != ABSENT ||
	       (OFFSET(cpu_preempt_count) != ABSENT && OFFSET(cpu_run_queue) != ABSENT && OFFSET(queue_of_cpu) != ABSENT);
}

/* x86 keeps it with the CPU's variables, which are found from one of them: the run queue. */
static __always_inline __u32 preempt_count(void)
{
	__u64 task = bpf_get_current_task();

	if (OFFSET(task_preempt_count) != ABSENT)
		return FIELD32(task, task_preempt_count);
	__u64 variables = FIELD64(FIELD64(task, task_queue), queue_of_cpu) - OFFSET(cpu_run_queue);
	__u64 count = AT(variables, cpu_preempt_count);

	return kernel_u32(OFFSET(hot_preempt_count) == ABSENT ? count : AT(count, hot_preempt_count));
}

static __always_inline bool is_hard(__u32 count)
{
	return count & (OFFSET(cpu_disable_state) == ABSENT ? IN_HARDIRQ_OR_NMI : IN_HARDIRQ_OR_NMI_MOVED);
}

/* The `waker_kind` of whatever runs now, or 0 if this kernel does not show it. */
static __always_inline __u8 running_context(void)
{
	if (!can_tell_interrupts())
		return 0;
	__u32 count = preempt_count();

	/* An idle CPU does what another asks of it without an interrupt, and in no thread's name. */
	if (!is_hard(count) && !(count & SERVING_SOFTIRQ))
		return bpf_get_current_pid_tgid() ? WAKER_THREAD : WAKER_HARDWARE;
	struct interrupts *seen = interrupts_of_cpu();

	if (!seen)
		return 0;
	if (is_hard(count))
		return seen->in_hard_timer ? WAKER_TIMER : WAKER_HARDWARE;
	switch (seen->softirq) {
	case TIMER_SOFTIRQ: case HRTIMER_SOFTIRQ: return WAKER_TIMER;
	case NET_TX_SOFTIRQ: case NET_RX_SOFTIRQ: return WAKER_NETWORK;
	case BLOCK_SOFTIRQ: return WAKER_BLOCK;
	default: return WAKER_SOFTWARE;
	}
}

SEC("raw_tp/softirq_entry")
int sysbeam_softirq(__u64 *context)
{
	struct interrupts *seen = interrupts_of_cpu();

	if (seen)
		seen->softirq = context[0];
	return 0;
}

SEC("raw_tp/hrtimer_expire_entry")
int sysbeam_timer(__u64 *context)
{
	struct interrupts *seen = interrupts_of_cpu();

	if (seen && can_tell_interrupts())
		seen->in_hard_timer = is_hard(preempt_count());
	return 0;
}

SEC("raw_tp/hrtimer_expire_exit")
int sysbeam_timed(__u64 *context)
{
	struct interrupts *seen = interrupts_of_cpu();

	if (seen)
		seen->in_hard_timer = false;
	return 0;
}
