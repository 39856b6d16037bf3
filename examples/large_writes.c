/*
 * Keeps the writes of LIMIT bytes or more.
 *
 *     sysbeam trace --no-syscalls -e examples/large_writes.c COMMAND
 *     sysbeam trace --no-syscalls -e examples/large_writes.c --clang-opt -DLIMIT=100 COMMAND
 */
#include <bpf.h>

#ifndef LIMIT
#define LIMIT 65536
#endif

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
	return event->count >= LIMIT;
}

license(GPL);
