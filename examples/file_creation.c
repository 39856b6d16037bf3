/*
 * A kprobe with arguments: keeps the opens that may create a file, whichever of open,
 * creat, openat and openat2 made them.
 *
 *     sysbeam trace -e examples/file_creation.c -e %file COMMAND
 */
#include <bpf.h>

#define O_CREAT 0100

SEC("may_create=do_sys_openat2 dfd how->flags how->mode")
int may_create(void *registers, int error, int dfd, u64 flags, u64 mode)
{
	return !error && (flags & O_CREAT);
}

license(GPL);
