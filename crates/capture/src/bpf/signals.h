/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * The hooks for signals. Most are seen as a thread takes them. An ignored one never gets
 * that far, and one that kills at once arrives as SIGKILL: those are seen as they are sent.
 */
#pragma once

#include "calls.h"
#include "lifecycle.h"

#define SIGCHLD 17
#define SIGTSTP 20
#define SIGTTOU 22
#define SI_KERNEL 0x80
#define CLD_STOPPED 5
#define SEND_SIG_NOINFO 0
#define SEND_SIG_PRIV 1
#define TRACE_SIGNAL_DELIVERED 0
#define TRACE_SIGNAL_IGNORED 1

/* The start of a 64-bit siginfo, as kill and a child's change of state fill it. */
struct sender_info {
	__s32 signal, error, code, padding;
	__u32 pid, uid;
	__s32 status;
};

static __always_inline void send_signal(struct signal_record *record, struct task_state *state, __u64 task)
{
	fill_header(&record->header, RECORD_SIGNAL, state);
	copy_comm(record->comm, task);
	if (!emit(&record->header, sizeof(*record)) && !(record->flags & SIGNAL_STOPPED))
		count_lost();
}

static __always_inline void send_stop(struct task_state *state, int signal)
{
	struct signal_record record = { .signal = signal, .flags = SIGNAL_STOPPED };

	send_signal(&record, state, bpf_get_current_task());
}

SEC("raw_tp/signal_deliver")
int sysbeam_deliver(__u64 *context)
{
	struct signal_record record = { .signal = context[0] };
	struct task_state *state = record.signal == SIGKILL ? 0 : current_target();

	if (!state)
		return 0;
	bpf_probe_read_kernel(record.info, sizeof(record.info), (void *)context[1]);
	if (send_stack(context, state, STACK_OF_SIGNAL))
		send_signal(&record, state, bpf_get_current_task());
	else
		count_lost();
	if (record.signal == SIGSTOP)
		send_stop(state, SIGSTOP);
	return 0;
}

static __always_inline void read_info(struct signal_record *record, __u64 info)
{
	struct sender_info *sender = (void *)record->info;
	__u64 current = bpf_get_current_task();

	if (info > SEND_SIG_PRIV) {
		bpf_probe_read_kernel(record->info, sizeof(record->info), (void *)info);
		return;
	}
	sender->signal = record->signal;
	if (info == SEND_SIG_PRIV) {
		sender->code = SI_KERNEL;
	} else {
		sender->pid = visible_id(FIELD64(current, task_leader));
		sender->uid = FIELD32(FIELD64(current, task_cred), cred_uid);
	}
}

/*
 * The other stop signals do not always stop a task. When one has, the task tells its parent, and
 * with --lossless the keeper too. The status is 0 once a wait has taken it.
 */
static __always_inline void notice_stop(const struct signal_record *record, __u64 receiver)
{
	const struct sender_info *child = (void *)record->info;

	if (record->signal != SIGCHLD || child->code != CLD_STOPPED || child->status < SIGTSTP || child->status > SIGTTOU)
		return;
	struct task_state *state = current_target();
	struct status *now = get_status();

	if (state && now && !(now->keeper && visible_id(receiver) == now->keeper))
		send_stop(state, child->status);
}

SEC("tp_btf/signal_generate")
int sysbeam_send(__u64 *context)
{
	struct signal_record record = { .signal = context[0], .flags = SIGNAL_AT_SENDING };
	int result = context[4];

	if (record.signal == SIGKILL)
		return 0;
	read_info(&record, address_of((void *)context[1]));
	notice_stop(&record, address_of((void *)context[2]));

	__u64 task = address_of((void *)context[2]), group = FIELD64(task, task_signal);
	bool is_dying = FIELD32(group, signal_flags) & SIGNAL_GROUP_EXIT;
	bool kills = result == TRACE_SIGNAL_DELIVERED && FIELD32(group, signal_exit_code) == record.signal;

	if (is_dying ? !kills : result != TRACE_SIGNAL_IGNORED)
		return 0;
	struct task_state *state = state_of((void *)context[2], task);

	if (state && !(state->flags & TASK_BEFORE_EXEC) && is_target(state, task))
		send_signal(&record, state, task);
	return 0;
}
