/*
 * Shows which files under /etc a program opens, and no other openat. The others never
 * leave the kernel.
 *
 *     sysbeam trace --no-syscalls -e examples/etc_opens.c COMMAND
 */
#include <bpf.h>

bpf_map(__augmented_syscalls__, PERF_EVENT_ARRAY, int, u32, __NR_CPUS__);

/* The fields of syscalls:sys_enter_openat. */
struct openat_fields {
	u64 common;
	long number;
	long dfd;
	const char *filename;
	long flags;
	long mode;
};

int syscall_enter(openat)(struct openat_fields *event)
{
	struct {
		struct openat_fields fields;
		int path_size;
		int unused;
		char path[256];
	} out = {};
	const char *path = out.path;

	probe_read(&out.fields, sizeof(out.fields), event);
	out.path_size = probe_read_str(out.path, sizeof(out.path), event->filename);
	if (path[0] == '/' && path[1] == 'e' && path[2] == 't' && path[3] == 'c' && path[4] == '/')
		perf_event_output(event, &__augmented_syscalls__, BPF_F_CURRENT_CPU, &out, sizeof(out));
	return 0;
}

license(GPL);
