/*
 * Adds up in the kernel what each program asks to write to each descriptor.
 *
 *     sysbeam trace --no-syscalls -e examples/bytes_written.c --map-dump written COMMAND
 */
#include <bpf.h>

static long (*get_current_comm)(void *name, u32 size) = (void *)BPF_FUNC_get_current_comm;

struct writer {
	char comm[16];
	int fd;
};

struct totals {
	u64 calls;
	u64 bytes;
};

bpf_map(written, HASH, struct writer, struct totals, 4096);

/* The fields of syscalls:sys_enter_write. */
struct write_fields {
	u64 common;
	long number;
	long fd;
	const char *buf;
	size_t count;
};

int syscall_enter(write)(struct write_fields *event)
{
	struct writer writer = { .fd = event->fd };
	struct totals none = {}, *totals;

	get_current_comm(writer.comm, sizeof(writer.comm));
	bpf_map_update_elem(&written, &writer, &none, BPF_NOEXIST);
	totals = bpf_map_lookup_elem(&written, &writer);
	if (totals) {
		__sync_fetch_and_add(&totals->calls, 1);
		__sync_fetch_and_add(&totals->bytes, event->count);
	}
	return 0;
}

license(GPL);
