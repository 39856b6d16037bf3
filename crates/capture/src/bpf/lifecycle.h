/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* The hooks for fork, exec and exit. */
#pragma once

#include "scratch.h"
#include "tally.h"
#include "target.h"

#define SIGNAL_GROUP_EXIT 4
#define MAX_ARGUMENT_PIECES 1024

SEC("tp_btf/sched_process_fork")
int sysbeam_fork(__u64 *context)
{
	bool every_task = IS_SET(CONFIG_EVERY_TASK);
	__u64 task = bpf_get_current_task();
	struct task_state *parent = state_of(bpf_get_current_task_btf(), task);

	if (!parent || parent->flags & TASK_GONE || !(every_task || IS_SET(CONFIG_INHERIT)))
		return 0;
	struct task_state *child = bpf_task_storage_get(&tasks, (void *)context[1], 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!child) {
		count_uncertain();
		return 0;
	}
	identify(child, address_of((void *)context[1]));
	if (!every_task)
		count_live(child);
	if (!is_target(parent, task))
		return 0;
	struct fork_record record = { .child_pid = child->pid, .child_tid = child->tid };
	__u64 pid = FIELD64(address_of((void *)context[1]), task_pid);
	__u64 innermost = AT(pid, pid_numbers) + FIELD32(pid, pid_level) * OFFSET(upid_size);
	__u32 pid_namespace = FIELD32(FIELD64(innermost, upid_namespace), pid_namespace_inode);

	record.own_tid = FIELD32(innermost, upid_number);
	record.pid_namespace = pid_namespace == config.pid_namespace ? 0 : pid_namespace;
	fill_header(&record.header, RECORD_FORK, parent);
	copy_comm(record.comm, task);
	emit(&record.header, sizeof(record));
	return 0;
}

struct argument_copy {
	struct scratch *scratch;
	struct task_state *state;
};

/* Copies a piece of the new program's arguments: `progress` is the place, `budget` what is left. */
static long copy_arguments(__u64 index, struct argument_copy *copy)
{
	struct scratch *scratch = copy->scratch;

	make_room(scratch, copy->state);
	__u64 size = AT_MOST(scratch->budget, CHUNK);

	if (!size || bpf_probe_read_user(next_payload(scratch) + 1, size, (void *)scratch->progress))
		return LOOP_DONE;
	commit_payload(scratch, PAYLOAD_EXEC_ARGS, 0, 0, size);
	scratch->progress += size;
	scratch->budget -= size;
	return LOOP_AGAIN;
}

static __always_inline bool emit_exec(struct scratch *scratch, struct task_state *state, __u64 binprm, __u32 old_tid)
{
	struct exec_record *record = FIXED_PART(scratch, struct exec_record);
	__u64 filename = FIELD64(binprm, binprm_filename);
	long length = bpf_probe_read_kernel_str(next_payload(scratch) + 1, CHUNK, (void *)filename);

	if (length > 0)
		commit_payload(scratch, PAYLOAD_EXEC_PATH, 0, 0, length);
	/* An interpreter gets other arguments than the caller passed. */
	if (state->stage == STAGE_SENT && state->incomplete && FIELD64(binprm, binprm_interpreter) == filename) {
		struct argument_copy copy = { scratch, state };
		__u64 mm = FIELD64(scratch->task, task_mm);

		scratch->progress = FIELD64(mm, mm_arg_start);
		scratch->budget = FIELD64(mm, mm_arg_end) - scratch->progress;
		if (scratch->budget <= config.call_budget)
			bpf_loop(MAX_ARGUMENT_PIECES, copy_arguments, &copy, 0);
	}
	copy_comm(record->comm, scratch->task);
	record->old_tid = old_tid;
	record->sequence = state->sequence;
	fill_header(&record->header, RECORD_EXEC, state);
	return EMIT_WITH_PAYLOADS(scratch, record);
}

static __always_inline void emit_detach(struct task_state *state, __u64 task)
{
	struct task_exit_record record = {
		.flags = TASK_DETACHED | (state->stage == STAGE_SENT ? TASK_IN_CALL : 0),
		.sequence = state->sequence,
	};

	fill_header(&record.header, RECORD_TASK_EXIT, state);
	copy_comm(record.comm, task);
	emit(&record.header, sizeof(record));
}

static __always_inline void let_go(struct task_state *state, __u64 task)
{
	if (is_target(state, task))
		emit_detach(state, task);
	state->stage = STAGE_SILENT;
	state->flags |= TASK_GONE;
	count_gone(state);
}

SEC("raw_tp/sched_process_exec")
int sysbeam_exec(__u64 *context)
{
	__u64 task = bpf_get_current_task();
	struct task_state *state = state_of(bpf_get_current_task_btf(), task);

	if (!state)
		return 0;
	__u32 old_tid = state->tid;
	bool is_launch = state->flags & TASK_BEFORE_EXEC;

	/* A thread that execs takes over the process's id. */
	state->tid = state->pid;
	state->flags &= ~TASK_BEFORE_EXEC;
	if (state->stage == STAGE_SENT ? is_running() : is_target(state, task)) {
		struct scratch *scratch = claim_scratch(task);

		if (!(scratch && emit_exec(scratch, state, context[2], old_tid)) && state->stage == STAGE_SENT) {
			state->tid = old_tid;
			lose_call(state);
			state->tid = state->pid;
		}
		if (scratch)
			release_scratch(scratch);
	}
	/* The memory that the entry could not read is gone. */
	state->incomplete = false;
	forget_names(state);
	if (IS_SET(CONFIG_DETACH_AT_EXEC) && !is_launch)
		let_go(state, task);
	return 0;
}

static __always_inline void emit_task_exit(struct task_state *state, __u64 task, bool is_last)
{
	__u64 group = FIELD64(task, task_signal), exec_task = FIELD64(group, signal_exec_task);
	bool whole_group = FIELD32(group, signal_flags) & SIGNAL_GROUP_EXIT;
	struct task_exit_record record = {
		.status = whole_group ? FIELD32(group, signal_exit_code) : FIELD32(task, task_exit_code),
		.flags = state->stage == STAGE_SENT ? TASK_IN_CALL : 0,
		.sequence = state->sequence,
	};

	/* RHEL 9's `group_exit_task` also names a thread that dumps core. */
	if (!whole_group && exec_task && exec_task != task && state->tid == state->pid && !FIELD64(group, signal_core_state))
		record.flags |= TASK_SUPERSEDED;
	fill_header(&record.header, RECORD_TASK_EXIT, state);
	copy_comm(record.comm, task);
	if (emit_with(&record.header, sizeof(record), is_last))
		return;
	if (!(record.flags & TASK_SUPERSEDED))
		count_lost();
	if (record.flags & TASK_IN_CALL)
		lose_call(state);
}

SEC("raw_tp/sched_process_exit")
int sysbeam_gone(__u64 *context)
{
	__u64 task = bpf_get_current_task();
	struct task_state *state = state_of(bpf_get_current_task_btf(), task);
	struct status *now = get_status();

	if (!state || !now)
		return 0;
	bool is_shown = state->stage == STAGE_SENT ? now->running : is_target(state, task);
	/* It has made calls, and has since left the target's user, cgroup or CPUs. */
	bool is_remembered = state->sequence && now->running && !(state->flags & TASK_GONE);

	/* The scheduler may not have accounted for a short thread yet. */
	state->was_counted |= is_shown;
	/* First, or the tracepoints of waking the reader would be the task's. */
	state->flags |= TASK_GONE;
	if (is_shown)
		emit_task_exit(state, task, now->live_tasks == 1);
	else if (is_remembered)
		emit_detach(state, task);
	send_last_counts(state, task);
	/* Only now, since the reader stops once no task is left. */
	count_gone(state);
	return 0;
}
