/* Its very first call is close(N), for the N of its first argument. It exits with its second. Built without libc. */
#include <sys/syscall.h>

static long number(const char *text)
{
	long value = 0;

	while (text && *text)
		value = value * 10 + *text++ - '0';
	return value;
}

static void call(long which, long argument)
{
	__asm__ volatile("syscall" : "+a"(which) : "D"(argument) : "rcx", "r11", "memory");
}

__attribute__((used)) static void start(char **arguments)
{
	call(SYS_close, number(arguments[1]));
	call(SYS_exit_group, number(arguments[2]));
}

__asm__(".globl _start; _start: lea 8(%rsp), %rdi; call start");
