/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * The hooks on the scheduler, which measure what a traced thread waits for.
 *
 *      leaves the CPU              is woken                   arrives on a CPU
 *   ─────────┼──── sleep or I/O ──────┼──────── run queue ─────────┼─────────
 *
 * A wake-up can be seen just before the thread has left, so it only notes who woke it and when.
 * The sums are made at the arrival. All three run under the scheduler's locks.
 */
#pragma once

#include "calls/calls.h"
#include "interrupts.h"

#define TASK_STOPPED_OR_TRACED 0xc
#define PF_DYING 0x604 /* PF_EXITING, PF_DUMPCORE and PF_SIGNALED */
/* Nanoseconds from which a wait is worth a walk of the kernel's stack. */
#define NOTABLE_WAIT 50000

/* A BTF pointer as a plain number, without a helper. */
static __always_inline __u64 address_of_task(struct task_struct *task)
{
	return bpf_get_current_task() + distance_between(task, bpf_get_current_task_btf());
}

/* Notes the run queue of the task's cgroup, whose throttled time is compared at the arrival. */
static __always_inline void watch_queue(struct wait_account *account, __u64 task)
{
	if (OFFSET(queue_throttled_time) == ABSENT)
		return;
	account->queue = FIELD64(task, task_queue);
	account->queue_throttled = FIELD64(account->queue, queue_throttled_time);
}

/* Up to Linux 6.17 a CPU limit stops a whole run queue. Later it stops each task, on its way back to user space. */
static __always_inline bool is_throttled(__u64 task, __u64 queue)
{
	if (OFFSET(task_throttled) != ABSENT)
		return FIELD32(task, task_throttled) & 0xff;
	return OFFSET(queue_throttle_count) != ABSENT && FIELD32(queue, queue_throttle_count);
}

/* How much of the time that the task has `waited` for a CPU was due to a CPU limit. */
static __always_inline __u64 throttled_part(const struct wait_account *account, __u64 task, __u64 waited)
{
	if (OFFSET(queue_throttled_time) == ABSENT)
		return 0;
	bool stayed_in_queue = OFFSET(task_throttled) == ABSENT && FIELD64(task, task_queue) == account->queue;

	if (!account->left_throttled && !stayed_in_queue)
		return 0;
	return smaller(FIELD64(account->queue, queue_throttled_time) - account->queue_throttled, waited);
}

static __always_inline void note_leaving(struct wait_account *account, bool is_preempted, __u64 now)
{
	__u64 task = bpf_get_current_task();

	account->left_at = now;
	if (is_preempted || !FIELD32(task, task_run_state))
		account->absence = ABSENCE_RUNNABLE;
	else
		account->absence = FIELD16(task, task_in_iowait) >> (OFFSET(task_in_iowait_bit) & 7) & 1 ? ABSENCE_IO : ABSENCE_SLEEP;
	watch_queue(account, task);
	account->left_throttled = account->absence == ABSENCE_RUNNABLE && is_throttled(task, account->queue);
}

static __always_inline void add_to_totals(struct wait_account *account, __u64 asleep, __u64 runnable, __u64 throttled)
{
	clear_old_totals(account);
	account->waits.runqueue += runnable;
	account->waits.throttled += throttled;
	if (account->absence == ABSENCE_RUNNABLE)
		return;
	if (account->absence == ABSENCE_IO)
		account->waits.io += asleep;
	else
		account->waits.sleep += asleep;
	if (asleep < account->longest)
		return;
	account->longest = asleep;
	account->of_longest = account->latest;
}

static __always_inline void note_arrival(struct task_state *state, __u64 task, __u64 now)
{
	struct wait_account *account = &state->account;
	__u64 left = account->left_at, woken = account->latest.waker.time;

	if (account->absence == ABSENCE_NONE)
		return;
	__u64 ready = account->absence == ABSENCE_RUNNABLE ? left : !woken ? now : woken < left ? left : smaller(woken, now);
	__u64 throttled = throttled_part(account, task, now - ready);

	if (is_being_timed(state))
		add_to_totals(account, ready - left, now - ready, throttled);
	else
		account->throttled_outside += throttled;
	account->absence = ABSENCE_NONE;
	account->latest.waker.time = account->latest.waker.kind = account->latest.place = 0;
}

SEC("tp_btf/sched_switch")
int sysbeam_waits(__u64 *context)
{
	struct task_struct *next = (void *)context[2];
	struct task_state *leaving = bpf_task_storage_get(&tasks, (void *)context[1], 0, 0);
	struct task_state *arriving = bpf_task_storage_get(&tasks, next, 0, 0);
	__u64 now = 0;

	if (leaving) {
		now = bpf_ktime_get_ns();
		note_leaving(&leaving->account, context[0] & 0xff, now);
	}
	if (arriving)
		note_arrival(arriving, address_of_task(next), now ?: bpf_ktime_get_ns());
	return 0;
}

/* Says which thread the current one is, and which call it is in. */
static __always_inline void describe_current(struct waker *waker)
{
	__u64 task = bpf_get_current_task();
	struct task_state *state = bpf_task_storage_get(&tasks, bpf_get_current_task_btf(), 0, 0);
	__u32 flags = FIELD32(task, task_flags);

	if (state && state->flags & TASK_IDENTIFIED) {
		waker->pid = state->pid;
		waker->tid = state->tid;
	} else {
		waker->pid = visible_id(FIELD64(task, task_leader));
		waker->tid = visible_id(task);
	}
	copy_comm(waker->comm, task);
	if (flags & PF_DYING)
		waker->kind = WAKER_EXITING_THREAD;
	/* The registers of a thread that dies or stops for a signal are those of a call that is over. */
	if (flags & (PF_DYING | PF_KTHREAD | PF_IO_WORKER) || FIELD32(task, task_run_state) & TASK_STOPPED_OR_TRACED)
		return;
	bool is_compat = OFFSET(task_abi_status) != ABSENT && FIELD32(task, task_abi_status) & TS_COMPAT;

	waker->number = call_number(user_registers());
	waker->abi = is_compat ? config.compat_abi : config.native_abi;
}

SEC("tp_btf/sched_waking")
int sysbeam_waking(__u64 *context)
{
	struct task_struct *sleeper = (void *)context[0];
	struct task_state *state = bpf_task_storage_get(&tasks, sleeper, 0, 0);

	/* The current task is not asleep, and will now not go to sleep. */
	if (!state || !distance_between(sleeper, bpf_get_current_task_btf()))
		return 0;
	struct wait_account *account = &state->account;
	struct wake_up *wake_up = &account->latest;
	bool is_asleep = account->absence >= ABSENCE_IO;
	__u64 now = bpf_ktime_get_ns();

	*wake_up = (struct wake_up){ .waker = { .time = now, .number = -1 } };
	if (is_asleep)
		watch_queue(account, address_of_task(sleeper));
	if (!is_being_timed(state))
		return 0;
	wake_up->waker.kind = running_context();
	if (wake_up->waker.kind == WAKER_THREAD)
		describe_current(&wake_up->waker);
	/* Its stack is still as it left it. This walk skips the scheduler's own frames. */
	if (is_asleep && now - account->left_at >= NOTABLE_WAIT)
		bpf_get_task_stack(sleeper, &wake_up->place, sizeof(wake_up->place), 0);
	return 0;
}
