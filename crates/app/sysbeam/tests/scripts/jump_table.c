/*
 * The shape of perf's later scripts: typed maps, and one program for all calls that jumps to
 * the one for each call through a table that the tracer fills.
 */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

struct fields {
	__u64 common;
	long number;
	unsigned long args[6];
};

struct message {
	struct fields fields;
	char strings[512];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, int);
	__type(value, __u32);
} __augmented_syscalls__ SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__type(key, int);
	__type(value, struct message);
	__uint(max_entries, 1);
} scratch SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
	__uint(max_entries, 512);
} syscalls_sys_enter SEC(".maps");

static __always_inline __u64 put_string(char *to, unsigned long from)
{
	long size = bpf_probe_read_user_str(to + 8, 100, (void *)from);

	__builtin_memcpy(to, &size, 4);
	return 8 + (size & 127);
}

SEC("!raw_syscalls:unaugmented")
int plain(struct fields *event)
{
	return 1;
}

SEC("!syscalls:sys_enter_rename")
int on_rename(struct fields *event)
{
	int zero = 0;
	struct message *out = bpf_map_lookup_elem(&scratch, &zero);

	if (!out)
		return 1;
	bpf_probe_read_kernel(&out->fields, sizeof(out->fields), event);
	__u64 size = put_string(out->strings, out->fields.args[0]);

	size += put_string(out->strings + size, out->fields.args[1]);
	return bpf_perf_event_output(event, &__augmented_syscalls__, BPF_F_CURRENT_CPU, out, sizeof(out->fields) + size);
}

SEC("raw_syscalls:sys_enter")
int on_enter(struct fields *event)
{
	bpf_tail_call(event, &syscalls_sys_enter, event->number);
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
