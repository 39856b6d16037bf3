/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* Who sent the signal that a process dies of. It is noted at the sending, and told at each thread's end. */
#pragma once

#include "calls/calls.h"
#include "killer.h"
#include "sender.h"

#define SIGXCPU 24
#define SIGXFSZ 25
#define SIGRTMIN 32
/* From SIGCHLD to SIGURG, and SIGWINCH. */
#define NEVER_FATAL(signal) (((signal) >= 17 && (signal) <= 23) || (signal) == 28)
#define SEND_SIG_NOINFO 0
#define SEND_SIG_PRIV 1
#define SI_USER 0
#define SI_QUEUE -1
#define SI_TKILL -6
#define PF_EXITING 0x4
/* In a cgroup's flags while `cgroup.kill` is at work, on kernels that do not count its uses. */
#define CGROUP_IS_BEING_KILLED (1 << 4)
#define MAX_CONTROLLERS 16
#define MEMORY_CONTROLLER 0x79726f6d656dULL /* "memory" */
/* Pages that the kernel charges at a time, so that it gives up with as many still free. */
#define CHARGE_BATCH 64

struct sent_signal {
	__u64 process; /* its `signal_struct` */
	__u64 start_time; /* since that address is used again */
	__u64 signal;
};

/* The latest sender of each signal that may yet kill a target. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, struct sent_signal);
	__type(value, struct killer);
} killers SEC(".maps");

static __always_inline struct sent_signal signal_to(__u64 task, __u32 signal)
{
	return (struct sent_signal){ FIELD64(task, task_signal), FIELD64(FIELD64(task, task_leader), task_start_time), signal };
}

/* The kernel's own test: SIGXCPU comes at the soft limit, and SIGKILL at the hard one. */
static __always_inline bool is_out_of_cpu_time(__u64 process, __u32 signal)
{
	if (OFFSET(signal_user_time) == ABSENT)
		return false;
	__u64 seconds = kernel_u64(AT(process, signal_limits) + (signal == SIGKILL ? 8 : 0));

	return (FIELD64(process, signal_user_time) + FIELD64(process, signal_system_time)) / 1000000000 >= seconds;
}

static __always_inline bool has_cgroup_kill(__u64 task)
{
	if (OFFSET(task_cgroups) == ABSENT)
		return false;
	__u64 cgroup = FIELD64(FIELD64(task, task_cgroups), css_set_cgroup);

	if (OFFSET(cgroup_kills) != ABSENT)
		return FIELD32(cgroup, cgroup_kills);
	return FIELD64(cgroup, cgroup_flags) & CGROUP_IS_BEING_KILLED;
}

struct memory_search {
	__u64 controllers;
	__u64 group;
};

static long try_controller(__u64 index, struct memory_search *search)
{
	__u64 group = kernel_u64(search->controllers + (__u32)index * 8ULL);

	if (kernel_u64(FIELD64(FIELD64(group, css_controller), controller_name)) << 8 != MEMORY_CONTROLLER << 8)
		return LOOP_AGAIN;
	search->group = group;
	return LOOP_DONE;
}

static long try_memory_limit(__u64 depth, struct memory_search *search)
{
	if (!search->group || FIELD64(search->group, memory_used) + CHARGE_BATCH >= FIELD64(search->group, memory_limit))
		return LOOP_DONE;
	search->group = FIELD64(search->group, css_parent);
	return LOOP_AGAIN;
}

/* Names the innermost of the task's cgroups that has reached its memory limit, if any has. Global, for the stack's sake. */
__noinline int find_full_cgroup(struct killer *killer, __u64 task)
{
	if (!killer || OFFSET(memory_limit) == ABSENT)
		return 0;
	struct memory_search search = { AT(FIELD64(task, task_cgroups), css_set_controllers) };

	bpf_loop(MAX_CONTROLLERS, try_controller, &search, 0);
	bpf_loop(MAX_CGROUP_DEPTH, try_memory_limit, &search, 0);
	if (!search.group)
		return 0;
	__u64 name = FIELD64(FIELD64(FIELD64(search.group, css_cgroup), cgroup_node), kernfs_name);

	killer->memory_limit = FIELD64(search.group, memory_limit) * config.page_size;
	bpf_probe_read_kernel_str(killer->cgroup, sizeof(killer->cgroup), (void *)name);
	return 0;
}

/* The `killer_kind`, or 0 if the signal's information does not tell. The current task is the sender. Global, for the stack's sake. */
__noinline int kind_of_sender(__u64 task, __u32 signal, __u64 info, bool is_to_process)
{
	__u64 sender = bpf_get_current_task(), process = FIELD64(task, task_signal);

	if (info == SEND_SIG_PRIV)
		return (signal == SIGKILL || signal == SIGXCPU) && FIELD64(sender, task_signal) == process &&
		       is_out_of_cpu_time(process, signal) ? KILLER_LIMIT : KILLER_KERNEL;
	if (info != SEND_SIG_NOINFO) {
		__s32 code = kernel_u32(info + 8);

		return code == SI_USER || code == SI_QUEUE || code == SI_TKILL ? KILLER_PROCESS : code > 0 ? KILLER_KERNEL : 0;
	}
	/* The signal that a child has asked to get at its parent's death. */
	if (FIELD32(sender, task_flags) & PF_EXITING)
		return KILLER_KERNEL;
	/* Recent kernels' `kill` has no information either. The kernel's own signals go to a thread. */
	if (is_to_process)
		return KILLER_PROCESS;
	if (signal != SIGKILL)
		return signal == SIGXFSZ ? KILLER_LIMIT : KILLER_KERNEL;
	/* PTRACE_KILL. */
	if (FIELD32(task, task_ptraced) && FIELD64(task, task_parent) == sender)
		return KILLER_PROCESS;
	return has_cgroup_kill(task) ? KILLER_CGROUP : KILLER_KERNEL;
}

static __always_inline void name_sender(struct killer *killer, __u64 task, __u32 signal)
{
	__u64 sender = FIELD64(bpf_get_current_task(), task_leader);

	if (killer->kind == KILLER_PROCESS || killer->kind == KILLER_CGROUP) {
		killer->pid = visible_id(sender);
		bpf_probe_read_kernel_str(killer->comm, COMM_SIZE, (void *)AT(sender, task_comm));
	} else if (killer->kind == KILLER_KERNEL && signal == SIGKILL) {
		find_full_cgroup(killer, task);
	}
}

/* Where a note is put together. Signals are sent under a lock, with interrupts off. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct killer);
} new_killers SEC(".maps");

/* For a signal that has just been queued for a target. Global, for the stack's sake. */
__noinline int note_sender(__u64 task, __u32 signal, __u64 info, bool is_to_process, bool kills_at_once)
{
	__u32 first = 0;
	struct killer *killer = bpf_map_lookup_elem(&new_killers, &first);

	if (!killer)
		return 0;
	*killer = (struct killer){ .kind = kind_of_sender(task, signal, info, is_to_process) };
	/* A thread queues another's signal anew if it has blocked it while a debugger looked at it. */
	if (killer->kind == KILLER_PROCESS && bpf_get_current_task() == task && info > SEND_SIG_PRIV &&
	    kernel_u32(info + 16) != pid_seen_by(task, task))
		return 0;
	/* Several real-time signals can wait, and then it is not the latest that kills. */
	if (signal >= SIGRTMIN && !kills_at_once)
		killer->kind = 0;
	name_sender(killer, task, signal);
	struct sent_signal key = signal_to(task, signal);

	bpf_map_update_elem(&killers, &key, killer, 0);
	return 0;
}

/* Just before the end of a thread that has this status. Global, for the stack's sake. */
__noinline int send_killer(struct task_state *state, __u64 task, __u32 status)
{
	struct sent_signal key = signal_to(task, status & 0x7f);
	struct killer *killer = key.signal ? bpf_map_lookup_elem(&killers, &key) : 0;

	if (!state || !killer || !killer->kind)
		return 0;
	struct killer_record record = { .killer = *killer };

	/* The OOM killer marks its victim after the signal. It also marks one that is dying anyway. */
	if (key.signal == SIGKILL && killer->kind == KILLER_KERNEL && FIELD64(key.process, signal_oom_memory)) {
		record.killer.kind = KILLER_OOM;
	} else {
		record.killer.memory_limit = 0;
		__builtin_memset(record.killer.cgroup, 0, sizeof(record.killer.cgroup));
	}
	fill_header(&record.header, RECORD_KILLER, state);
	emit(&record.header, sizeof(record));
	return 0;
}
