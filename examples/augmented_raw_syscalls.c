/*
 * Takes over the capture of system calls, led by the two maps that sysbeam fills.
 *
 *     sysbeam trace -e examples/augmented_raw_syscalls.c -e '*msg'
 *     sysbeam trace -e examples/augmented_raw_syscalls.c -e 'open*' cat /etc/hosts
 *
 * Start here to add a filter that no option offers.
 */
#include <linux/limits.h>
#include <pid_filter.h>
#include <unistd.h>

struct instructions {
	bool selected;
	u16 string_bytes[6]; /* for each argument; 0 if it is no string */
};

struct enter_fields {
	u64 common;
	long number;
	unsigned long args[6];
};

struct message {
	struct enter_fields fields;
	int string_size;
	int unused;
	char string[PATH_MAX];
};

bpf_map(__augmented_syscalls__, PERF_EVENT_ARRAY, int, u32, __NR_CPUS__);
bpf_map(syscalls, ARRAY, int, struct instructions, 1024);
bpf_map(scratch, PERCPU_ARRAY, int, struct message, 1); /* too large for the stack */
pid_filter(pids_filtered);

SEC("raw_syscalls:sys_enter")
int on_enter(struct enter_fields *event)
{
	int number = event->number, zero = 0;
	struct instructions *wanted = bpf_map_lookup_elem(&syscalls, &number);
	struct message *out = bpf_map_lookup_elem(&scratch, &zero);
	u64 size = sizeof(out->fields);

	if (!wanted || !wanted->selected || !out || pid_filter__has(&pids_filtered, getpid()))
		return 0;
	probe_read(&out->fields, sizeof(out->fields), event);

	for (int i = 0; i < 6; i++) {
		if (!wanted->string_bytes[i])
			continue;
		u64 copied = probe_read_str(out->string, PATH_MAX, (void *)out->fields.args[i]);

		/* Keeps clang from testing one register and using another, which the verifier cannot follow. */
		asm volatile("" : "+r"(copied));
		if (copied <= PATH_MAX) { /* an error is negative, so it is larger */
			out->string_size = copied;
			size = offsetof(struct message, string) + copied;
		}
		break;
	}
	perf_event_output(event, &__augmented_syscalls__, BPF_F_CURRENT_CPU, out, size);
	return 0;
}

SEC("raw_syscalls:sys_exit")
int on_exit(void *event)
{
	return 1; /* an exit shows only if its entry was sent */
}

license(GPL);
