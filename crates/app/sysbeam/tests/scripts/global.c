/* A tracepoint by libbpf's name for it, which makes the program run for every task. */
#include <stdio.h>

long renames;

SEC("tracepoint/syscalls/sys_enter_rename")
int count_rename(void *event)
{
	__sync_fetch_and_add(&renames, 1);
	puts("rename");
	return 1;
}

license(GPL);
