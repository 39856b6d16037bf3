/* Takes over lseek at both ends, and keeps every call. */
#include <stdio.h>

bpf_map(__augmented_syscalls__, PERF_EVENT_ARRAY, int, u32, __NR_CPUS__);

int syscall_enter(lseek)(void *fields)
{
	return 1;
}

int syscall_exit(lseek)(void *fields)
{
	return 1;
}

license(GPL);
