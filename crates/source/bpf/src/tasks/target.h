/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* Which tasks are traced, and what they are called. */
#pragma once

#include "ring/ring.h"
#include "membership.h"

#define MAX_PID_NAMESPACE_LEVEL 32
#define MAX_CGROUP_DEPTH 256

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct task_state);
} tasks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, struct listed);
	__type(value, __u32);
} lists SEC(".maps");

static __always_inline bool is_listed(__u64 list, __u64 id)
{
	struct listed key = { list, id };

	return bpf_map_lookup_elem(&lists, &key);
}

/* 0 if it is not listed. */
static __always_inline __u32 listed_value(__u64 list, __u64 id)
{
	struct listed key = { list, id };
	__u32 *value = bpf_map_lookup_elem(&lists, &key);

	return value ? *value : 0;
}

struct id_search {
	__u64 pid;
	__u64 found;
};

static long try_namespace_level(__u64 level, struct id_search *search)
{
	__u64 upid = search->pid + OFFSET(pid_numbers) + (__u32)level * OFFSET(upid_size);

	if (FIELD32(FIELD64(upid, upid_namespace), pid_namespace_inode) != config.pid_namespace)
		return LOOP_AGAIN;
	search->found = FIELD32(upid, upid_number);
	return LOOP_DONE;
}

/* The task's id in the tracer's PID namespace, or 0 if it has none there. Global, to be verified once. */
__noinline int visible_id(__u64 task)
{
	struct id_search search = { FIELD64(task, task_pid) };

	bpf_loop(smaller(FIELD32(search.pid, pid_level), MAX_PID_NAMESPACE_LEVEL) + 1, try_namespace_level, &search, 0);
	return search.found;
}

__noinline int identify(struct task_state *state, __u64 task)
{
	if (!state)
		return 0;
	state->tid = visible_id(task);
	state->pid = visible_id(FIELD64(task, task_leader));
	if (!state->tid || is_listed(LIST_EXCLUDED, state->pid) || is_listed(LIST_EXCLUDED, state->tid))
		state->flags |= TASK_EXCLUDED;
	/* The command may have got past its exec before any hook has seen it. */
	state->exec_id = state->flags & TASK_BEFORE_EXEC ? FIELD32(task, task_parent_exec_id) : FIELD32(task, task_exec_id);
	state->flags |= TASK_IDENTIFIED;
	return 0;
}

/* The state of a task that may be the target's. `address` is the same task as a number. */
static __always_inline struct task_state *state_of(struct task_struct *task, __u64 address)
{
	bool every_task = IS_SET(CONFIG_EVERY_TASK);
	struct task_state *state = bpf_task_storage_get(&tasks, task, 0, every_task ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);

	if (!state) {
		if (every_task)
			count_uncertain();
		return 0;
	}
	if (!(state->flags & TASK_IDENTIFIED))
		identify(state, address);
	return state;
}

struct cgroup_search {
	__u64 cgroup;
	__u64 found;
};

static long try_cgroup(__u64 depth, struct cgroup_search *search)
{
	search->found = listed_value(LIST_CGROUP, FIELD64(FIELD64(search->cgroup, cgroup_node), kernfs_id));
	if (search->found)
		return LOOP_DONE;
	/* A cgroup begins with its own subsystem state, which links to its parent's. */
	search->cgroup = FIELD64(search->cgroup, cgroup_parent);
	return search->cgroup ? LOOP_AGAIN : LOOP_DONE;
}

/* The number of the innermost listed cgroup that has the task, or 0. */
static __always_inline __u32 find_service(__u64 task)
{
	struct cgroup_search search = { FIELD64(FIELD64(task, task_cgroups), css_set_cgroup) };

	bpf_loop(MAX_CGROUP_DEPTH, try_cgroup, &search, 0);
	return search.found;
}

/* Global, for the stack's sake. */
__noinline int service_in_scope(__u64 task)
{
	return find_service(task);
}

static __always_inline __u32 service_of(__u64 task)
{
	return IS_SET(CONFIG_BY_CGROUP) ? service_in_scope(task) : 0;
}

/* Global, for the stack's sake. */
__noinline int emit_service(__u32 service, __u32 pid, __u32 tid)
{
	struct service_record record = { { 0, RECORD_SERVICE, 0, bpf_ktime_get_ns(), pid, tid }, service };

	emit(&record.header, sizeof(record));
	return 0;
}

/* Goes before a record that has no room for its thread's service. */
static __always_inline void send_service(__u64 task, __u32 pid, __u32 tid)
{
	if (IS_SET(CONFIG_BY_CGROUP))
		emit_service(service_in_scope(task), pid, tid);
}

/* Whether the task has the target's CPU, user and cgroup at this moment. */
static __always_inline bool is_in_scope(__u64 task)
{
	if (IS_SET(CONFIG_BY_CPU)) {
		__u32 cpu = bpf_get_smp_processor_id() % MAX_CPUS;

		if (!(config.cpus[cpu / 64] >> cpu % 64 & 1))
			return false;
	}
	if (IS_SET(CONFIG_BY_USER) && FIELD32(FIELD64(task, task_cred), cred_uid) != config.uid)
		return false;
	return !IS_SET(CONFIG_BY_CGROUP) || find_service(task);
}

/* Whether what the task does at this moment belongs in the trace. */
static __always_inline bool is_target(const struct task_state *state, __u64 task)
{
	struct status *now = get_status();

	if (state->flags & (TASK_EXCLUDED | TASK_GONE) || !now || !now->running || now->switched_off)
		return false;
	return is_in_scope(task);
}

/* The current task's state, if it belongs in the trace and runs no code of the tracer's. */
static __always_inline struct task_state *current_target(void)
{
	__u64 task = bpf_get_current_task();
	struct task_state *state = state_of(bpf_get_current_task_btf(), task);

	return state && !(state->flags & TASK_BEFORE_EXEC) && is_target(state, task) ? state : 0;
}

/* Adds a marked task to those that the trace waits for. */
static __always_inline void count_live(struct task_state *state)
{
	struct status *now = get_status();

	if (now && !__sync_lock_test_and_set(&state->counted, 1))
		__sync_fetch_and_add(&now->live_tasks, 1);
}

static __always_inline void count_gone(struct task_state *state)
{
	struct status *now = get_status();

	if (now && __sync_lock_test_and_set(&state->counted, 0))
		__sync_fetch_and_add(&now->live_tasks, -1);
}

static __always_inline void copy_comm(__u8 *comm, __u64 task)
{
	((__u64 *)comm)[0] = kernel_u64(AT(task, task_comm));
	((__u64 *)comm)[1] = kernel_u64(AT(task, task_comm) + 8);
}
