/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* The hooks for fork, exec and exit. Where one could be skipped, a second sees the same event. */
#pragma once

#include "calls/calls.h"
#include "programs.h"
#include "signals/fatal.h"

#define SIGNAL_GROUP_EXIT 4
#define MAX_ARGUMENT_PIECES 1024
#define PF_SIGNALED 0x400
#define PF_USER_WORKER 0x4000
#define SECCOMP_MODE_DEAD 3

/* Global, to keep its record off the stack of the others. */
__noinline int announce_child(struct task_state *parent, struct task_state *child, __u64 child_task)
{
	__u64 task = bpf_get_current_task();

	if (!parent || !child || !is_target(parent, task))
		return 0;
	struct fork_record record = { .child_pid = child->pid, .child_tid = child->tid };
	__u64 pid = FIELD64(child_task, task_pid);
	__u64 innermost = AT(pid, pid_numbers) + FIELD32(pid, pid_level) * OFFSET(upid_size);
	__u32 pid_namespace = FIELD32(FIELD64(innermost, upid_namespace), pid_namespace_inode);

	record.own_tid = FIELD32(innermost, upid_number);
	record.pid_namespace = pid_namespace == config.pid_namespace ? 0 : pid_namespace;
	send_service(task, parent->pid, parent->tid);
	fill_header(&record.header, RECORD_FORK, parent);
	copy_comm(record.comm, task);
	emit(&record.header, sizeof(record));
	return 0;
}

/* Hands the current task's mark down to its new child. `is_last_chance` if no other hook will follow. */
static __always_inline void adopt(struct task_struct *born, bool is_last_chance)
{
	bool every_task = IS_SET(CONFIG_EVERY_TASK);
	struct task_state *parent = state_of(bpf_get_current_task_btf(), bpf_get_current_task());

	if (!parent || parent->flags & TASK_GONE || !(every_task || IS_SET(CONFIG_INHERIT)))
		return;
	struct task_state *child = bpf_task_storage_get(&tasks, born, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!child && is_last_chance)
		count_uncertain();
	if (!child || child->flags & TASK_ADOPTED)
		return;
	child->flags |= TASK_ADOPTED;
	identify(child, address_of(born));
	if (!every_task)
		count_live(child);
	announce_child(parent, child, address_of(born));
}

SEC("tp_btf/sched_process_fork")
int sysbeam_fork(__u64 *context)
{
	if (!(IS_SET(CONFIG_PREEMPTIBLE) && is_dropped(SKIPPED_OTHER)))
		adopt((void *)context[1], !IS_SET(CONFIG_PREEMPTIBLE));
	return 0;
}

/*
 * Loaded only with CONFIG_PREEMPTIBLE. It runs in the parent too, before the child can, and under the
 * scheduler's lock: so nothing preempts it and the kernel never skips it. Older kernels' allocator
 * would not be safe under that lock.
 */
SEC("tp_btf/sched_wakeup_new")
int sysbeam_born(__u64 *context)
{
	/* The kernel's own workers are no forks, and make no calls. */
	if (!(FIELD32(address_of((void *)context[0]), task_flags) & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER)))
		adopt((void *)context[0], true);
	return 0;
}

struct argument_copy {
	struct scratch *scratch;
	struct task_state *state;
	__u32 whole_size; /* 0 if they mend the call's entry */
};

/* Copies a piece of the new program's arguments: `progress` is the place, `budget` what is left. */
static long copy_arguments(__u64 index, struct argument_copy *copy)
{
	struct scratch *scratch = copy->scratch;

	make_room(scratch, copy->state);
	__u64 size = AT_MOST(scratch->budget, CHUNK);

	if (!size || bpf_probe_read_user(next_payload(scratch) + 1, size, (void *)scratch->progress))
		return LOOP_DONE;
	commit_payload(scratch, copy->whole_size ? PAYLOAD_COMMAND_LINE : PAYLOAD_EXEC_ARGS, 0, copy->whole_size, size);
	scratch->progress += size;
	scratch->budget -= size;
	return LOOP_AGAIN;
}

/* `is_direct` if the program is known to run without an interpreter. */
static __always_inline bool emit_exec(struct scratch *scratch, struct task_state *state, __u64 filename, bool is_direct)
{
	struct exec_record *record = FIXED_PART(scratch, struct exec_record);
	__u32 old_tid = state->tid;
	long length = bpf_probe_read_kernel_str(next_payload(scratch) + 1, CHUNK, (void *)filename);

	/* The decoder looks for the fragments under the id that the thread has from now on. */
	state->tid = state->pid;
	if (length > 0)
		commit_payload(scratch, PAYLOAD_EXEC_PATH, 0, 0, length);
	if (!ONLY_COUNTS) {
		struct argument_copy copy = { scratch, state };
		__u64 mm = FIELD64(scratch->task, task_mm);

		scratch->progress = FIELD64(mm, mm_arg_start);
		scratch->budget = FIELD64(mm, mm_arg_end) - scratch->progress;
		/* An interpreter gets other arguments than the caller passed. */
		if (state->stage != STAGE_SENT || !state->incomplete || !is_direct || scratch->budget > config.call_budget) {
			__u32 limit = config.call_budget < COMMAND_LINE_LIMIT ? config.call_budget : COMMAND_LINE_LIMIT;

			copy.whole_size = scratch->budget;
			if (scratch->budget > limit)
				scratch->budget = limit;
		}
		bpf_loop(MAX_ARGUMENT_PIECES, copy_arguments, &copy, 0);
	}
	copy_comm(record->comm, scratch->task);
	record->old_tid = old_tid;
	record->sequence = state->sequence;
	fill_header(&record->header, RECORD_EXEC, state);
	state->tid = old_tid;
	return EMIT_WITH_PAYLOADS(scratch, record);
}

/* A classic tracepoint's first field tells where in its bytes the path is. */
static __always_inline __u64 path_of_exec(__u64 *context)
{
	return IS_CLASSIC ? address_of(context) + (__u16)CONTEXT_WORD(context, 1) : FIELD64(CONTEXT_WORD(context, 2), binprm_filename);
}

SEC("raw_tp/sched_process_exec")
int sysbeam_exec(__u64 *context)
{
	if (is_dropped(SKIPPED_OTHER))
		return PASS_ON;
	__u64 task = bpf_get_current_task();
	struct task_state *state = state_of(bpf_get_current_task_btf(), task);

	if (!state && IS_SET(CONFIG_BY_PROGRAM))
		state = mark_if_program(task, path_of_exec(context));
	if (!state || state->reported_exec_id == FIELD32(task, task_exec_id))
		return PASS_ON;
	state->reported_exec_id = FIELD32(task, task_exec_id);
	check_open_call(state, task);
	if (state->stage == STAGE_SENT ? is_running() : is_target(state, task)) {
		send_service(task, state->pid, state->pid);
		__u64 binprm = IS_CLASSIC ? 0 : CONTEXT_WORD(context, 2);
		__u64 filename = path_of_exec(context);
		bool is_direct = !IS_CLASSIC && FIELD64(binprm, binprm_interpreter) == filename;
		struct scratch *scratch = claim_scratch(task);

		if (!(scratch && emit_exec(scratch, state, filename, is_direct)) && state->stage == STAGE_SENT)
			lose_call(state);
		if (scratch)
			release_scratch(scratch);
	}
	become_new_program(state, task);
	return PASS_ON;
}

/*
 * seccomp kills one thread of several on the spot, so that its call has neither an entry nor an exit.
 * The call is shown from the registers alone: older kernels have let go of the thread's memory by now.
 */
static __always_inline void report_fatal_call(struct task_state *state, __u64 task)
{
	if (OFFSET(task_seccomp_mode) == ABSENT || FIELD32(task, task_seccomp_mode) != SECCOMP_MODE_DEAD ||
	    FIELD32(task, task_flags) & PF_SIGNALED || !sends_calls())
		return;
	__u64 regs = user_registers();

	state->number = call_number(regs);
	state->call_index = call_index(task, regs, state->number);
	if (!is_selected(state, plan_at(state->call_index), task))
		return;
	struct scratch *scratch = claim_scratch(task);

	if (!scratch)
		return count_lost();
	save_arguments(state, regs);
	state->sequence++;
	state->off_cpu = state->sifted = 0;
	deliver_late_entry(state, scratch, regs);
	state->ended = bpf_ktime_get_ns();
	if (state->stage == STAGE_SENT)
		deliver_exit(state, scratch, EXIT_NO_RESULT, false);
	release_scratch(scratch);
	state->stage = STAGE_OUTSIDE;
}

/* Whether the current process was started from outside a target that is followed. Global, for the stack's sake. */
__noinline int is_main_process(__u64 task)
{
	if (IS_SET(CONFIG_BY_PROGRAM))
		return !bpf_task_storage_get(&tasks, *(struct task_struct **)((__u8 *)bpf_get_current_task_btf() + OFFSET(task_real_parent)), 0, 0);
	return IS_SET(CONFIG_EVERY_TASK) && service_of(task) != service_of(FIELD64(task, task_real_parent));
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

	if (OFFSET(task_cpu_time) != ABSENT) {
		__u64 units = FIELD64(task, task_cpu_time) / CPU_TIME_UNIT + 1;

		record.cpu_time = units >> 32 ? 0 : units;
	}
	/* RHEL 9's `group_exit_task` also names a thread that dumps core. */
	if (!whole_group && exec_task && exec_task != task && state->tid == state->pid && !FIELD64(group, signal_core_state))
		record.flags |= TASK_SUPERSEDED;
	if (IS_SET(CONFIG_BY_PROGRAM | CONFIG_BY_CGROUP) && is_main_process(task))
		record.flags |= TASK_OF_MAIN_PROCESS;
	send_service(task, state->pid, state->tid);
	if (!ONLY_COUNTS)
		send_killer(state, task, record.status);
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
	if (is_dropped(SKIPPED_OTHER))
		return PASS_ON;
	__u64 task = bpf_get_current_task();
	struct task_state *state = state_of(bpf_get_current_task_btf(), task);
	struct status *now = get_status();

	if (!state || !now || !claim_end(state))
		return PASS_ON;
	catch_up_with_exec(state, task);
	check_open_call(state, task);
	if (IS_SET(CONFIG_DEFERS_ENTRIES) && state->stage == STAGE_DEFERRED && now->running)
		release_entry(state, true);
	if (!ONLY_COUNTS && state->stage == STAGE_OUTSIDE)
		report_fatal_call(state, task);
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
	send_last_counts(bpf_get_current_task_btf(), state, task);
	/* Only now, since the reader stops once no task is left. */
	count_gone(state);
	return PASS_ON;
}

/* Loaded only with CONFIG_MAY_SKIP. It runs in a soft interrupt, some time after the task was reaped. */
SEC("tp_btf/sched_process_free")
int sysbeam_freed(__u64 *context)
{
	struct task_state *state = bpf_task_storage_get(&tasks, (void *)context[0], 0, 0);

	if (state)
		bury((void *)context[0], state);
	return 0;
}
