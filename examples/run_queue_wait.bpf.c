/*
 * libbpf's dialect: a histogram of how long woken tasks wait for a CPU, on the whole
 * machine, for as long as the command runs. A key is the most microseconds of its bucket.
 *
 *     sysbeam trace --no-syscalls -e examples/run_queue_wait.bpf.c --map-dump waits sleep 5
 */
#include "vmlinux.h"
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16384);
	__type(key, pid_t);
	__type(value, u64);
} woken_at SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 64);
	__type(key, u64);
	__type(value, u64);
} waits SEC(".maps");

SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct *task)
{
	u64 now = bpf_ktime_get_ns();
	pid_t pid = task->pid;

	bpf_map_update_elem(&woken_at, &pid, &now, BPF_ANY);
	return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *previous, struct task_struct *next)
{
	u64 bucket = 1, zero = 0, microseconds, *since, *count;
	pid_t pid = previous->pid;

	/* A task that was woken before it left the CPU never waited. */
	bpf_map_delete_elem(&woken_at, &pid);
	pid = next->pid;
	since = bpf_map_lookup_elem(&woken_at, &pid);
	if (!since)
		return 0;
	microseconds = (bpf_ktime_get_ns() - *since) / 1000;
	bpf_map_delete_elem(&woken_at, &pid);

	for (int i = 0; i < 32 && bucket < microseconds; i++)
		bucket *= 2;
	bpf_map_update_elem(&waits, &bucket, &zero, BPF_NOEXIST);
	count = bpf_map_lookup_elem(&waits, &bucket);
	if (count)
		__sync_fetch_and_add(count, 1);
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
