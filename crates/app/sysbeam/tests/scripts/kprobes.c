/* Every kind of kprobe section. */
#include <stdio.h>

int probe(hrtimer_nanosleep, rqtp)(void *registers, int error, long nanoseconds)
{
	puts("sleeping");
	return nanoseconds == 1234;
}

SEC("made=do_mkdirat%return $retval")
int made(void *registers, int error, int result)
{
	return result < 0;
}

SEC("force=yes;message=sys_????msg")
int message(void *registers)
{
	return 1;
}

SEC("entered=sys_mkdir mode")
int entered(void *registers)
{
	return 1;
}

/* So far beyond a path on the stack there is no memory. */
SEC("faulted=do_sys_openat2 filename[100000000] how->mode")
int faulted(void *registers, int error)
{
	return error != 0;
}

license(GPL);
