/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * The hooks for signals. Most are seen as a thread takes them. An ignored one never gets
 * that far, and one that kills at once arrives as SIGKILL: those are seen as they are sent.
 */
#pragma once

#include "calls/calls.h"
#include "job_control.h"
#include "tasks/lifecycle.h"
#include "sender.h"

#define SI_KERNEL 0x80
#define TRACE_SIGNAL_DELIVERED 0
#define TRACE_SIGNAL_IGNORED 1

/* The start of a 64-bit siginfo, as kill fills it. */
struct sender_info {
	__s32 signal, error, code, padding;
	__u32 pid, uid;
};

static __always_inline void send_signal(struct signal_record *record, struct task_state *state, __u64 task)
{
	fill_header(&record->header, RECORD_SIGNAL, state);
	/* An exec gives its thread the leader's id some time before the hook that notes that. */
	if (FIELD64(task, task_leader) == task)
		record->header.tid = state->pid;
	copy_comm(record->comm, task);
	send_service(task, record->header.pid, record->header.tid);
	if (!emit(&record->header, sizeof(*record)) && !(record->flags & SIGNAL_STOPPED))
		count_lost();
}

/* `info` is the kernel's siginfo, or 0. Global, to keep its record off the hooks' stacks. */
__noinline int send_delivery(struct task_state *state, __u64 task, __u32 signal, __u64 info, __u32 flags)
{
	struct signal_record record = { .signal = signal, .flags = flags };

	if (info)
		bpf_probe_read_kernel(record.info, sizeof(record.info), (void *)info);
	if (state)
		send_signal(&record, state, task);
	return 0;
}

static __always_inline void send_stop(struct task_state *state, __u64 task, int signal)
{
	send_delivery(state, task, signal, 0, SIGNAL_STOPPED);
}

SEC("raw_tp/signal_deliver")
int sysbeam_deliver(__u64 *context)
{
	__u32 signal = context[0];
	__u64 task = bpf_get_current_task();
	struct task_state *state = signal == SIGKILL ? 0 : state_of(bpf_get_current_task_btf(), task);

	if (!state || ends_hold(state, signal) || state->flags & TASK_BEFORE_EXEC || !is_target(state, task))
		return 0;
	if (send_signal_stack(context, state, signal))
		send_delivery(state, task, signal, context[1], 0);
	else
		count_lost();
	if (stops_for(task, signal))
		send_stop(state, task, signal);
	return 0;
}

/* Where a signal comes with information, its ids are the receiver's view already. */
static __always_inline void read_info(struct signal_record *record, __u64 info, __u64 receiver)
{
	struct sender_info *sender = (void *)record->info;

	if (info > SEND_SIG_PRIV) {
		bpf_probe_read_kernel(record->info, sizeof(record->info), (void *)info);
		return;
	}
	sender->signal = record->signal;
	if (info == SEND_SIG_PRIV) {
		sender->code = SI_KERNEL;
	} else {
		sender->pid = pid_seen_by(receiver, bpf_get_current_task());
		sender->uid = uid_seen_by(receiver, bpf_get_current_task());
	}
}

/* Global, to keep its record off the hook's stack. */
__noinline int send_at_sending(struct task_state *state, __u64 task, __u32 signal, __u64 info)
{
	struct signal_record record = { .signal = signal, .flags = SIGNAL_AT_SENDING };

	if (!state || state->flags & TASK_BEFORE_EXEC || !is_target(state, task))
		return 0;
	if (IS_SET(CONFIG_DEFERS_ENTRIES) && state->stage == STAGE_DEFERRED)
		record.flags |= SIGNAL_IN_UNSENT_CALL;
	read_info(&record, info, task);
	send_signal(&record, state, task);
	return 0;
}

SEC("tp_btf/signal_generate")
int sysbeam_send(__u64 *context)
{
	__u32 signal = context[0];
	int result = context[4];
	__u64 task = address_of((void *)context[2]), group = FIELD64(task, task_signal);
	bool is_dying = FIELD32(group, signal_flags) & SIGNAL_GROUP_EXIT;
	bool kills = result == TRACE_SIGNAL_DELIVERED && FIELD32(group, signal_exit_code) == signal;

	if (!ONLY_COUNTS && result == TRACE_SIGNAL_DELIVERED && !NEVER_FATAL(signal) &&
	    bpf_task_storage_get(&tasks, (void *)context[2], 0, 0))
		note_sender(task, signal, address_of((void *)context[1]), (int)context[3], kills);
	if (signal != SIGKILL && (is_dying ? kills : result == TRACE_SIGNAL_IGNORED))
		send_at_sending(state_of((void *)context[2], task), task, signal, address_of((void *)context[1]));
	return 0;
}
