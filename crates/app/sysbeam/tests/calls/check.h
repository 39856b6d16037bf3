/*
 * For programs that make system calls for real and print the line that each must give.
 *
 *     CHECK(dup2, (0, 50), "dup2(0, 50)");
 *
 * makes the call, then formats the line, so its values may be the call's outputs, and `ret`.
 * The result is added unless the line has one. In a line, <*> matches any text.
 *
 * The first line of a program may give options for the tracers: `// options: -v -y`.
 * A program runs in an empty folder. One whose name ends in _guest runs only in a guest, and
 * one whose name ends in _i386 is built for that ABI.
 */
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* An address that is never mapped, and how it shows. */
#define UNMAPPED ((void *)0x1000)
#define UNMAPPED_TEXT "0x1000"

/* The tests take the line after each call with this number. */
#define MARK 999

/* The last result, or the negated error number. */
static long ret;

/* Numbers come from the tests' own tables, since the system's headers may be older. */
#define RAW(name, ...) raw_call(NR_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define raw_call(...) raw_call_6(__VA_ARGS__)
#define raw_call_6(nr, a, b, c, d, e, f, ...) \
	checked_call(0, nr, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

#define CHECK(name, arguments, ...) (marked_call(NR_##name UNWRAP arguments, 0, 0, 0, 0, 0, 0), expect(__VA_ARGS__))
#define UNWRAP(...) , ##__VA_ARGS__
#define marked_call(...) marked_call_6(__VA_ARGS__)
#define marked_call_6(nr, a, b, c, d, e, f, ...) \
	checked_call(1, nr, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline long checked_call(int is_marked, long nr, long a, long b, long c, long d, long e, long f)
{
	if (is_marked)
		syscall(MARK);
	ret = syscall(nr, a, b, c, d, e, f);
	return ret = ret == -1 ? -errno : ret;
}

/* Prints the expected line, and returns the call's result. */
__attribute__((format(printf, 1, 2))) static inline long expect(const char *format, ...)
{
	va_list values;

	va_start(values, format);
	vprintf(format, values);
	va_end(values);
	if (strstr(format, ") = "))
		puts("");
	else if (ret < 0 && ret > -4096)
		printf(" = -1 %s (%s)\n", strerrorname_np(-ret), strerror(-ret));
	else
		printf(" = %ld\n", ret);
	return ret;
}

/* A copy of some bytes that ends right before an unmapped page. */
static inline void *at_page_end(const void *bytes, size_t size)
{
	size_t room = (size + 4095) / 4096 * 4096;
	char *pages = mmap(NULL, room + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	mprotect(pages + room, 4096, PROT_NONE);
	return memcpy(pages + room - size, bytes, size);
}

/* Enters new namespaces, such as CLONE_NEWIPC. An ordinary user becomes root in a user namespace for that. */
static inline void enter_namespaces(int kinds)
{
	const char *files[] = { "/proc/self/setgroups", "/proc/self/uid_map", "/proc/self/gid_map" };
	int ids[] = { 0, getuid(), getgid() };

	if (!unshare(kinds))
		return;
	if (unshare(CLONE_NEWUSER | kinds))
		perror("unshare"), exit(1);
	for (int i = 0; i < 3; i++) {
		int fd = open(files[i], O_WRONLY);

		dprintf(fd, i ? "0 %d 1" : "deny", ids[i]);
		close(fd);
	}
}

/* A call that fails early never touches its arguments, and BPF cannot fault in what no file holds. */
__attribute__((constructor)) static void touch_own_pages(void)
{
	extern char __executable_start, _end;

	for (volatile char *page = &__executable_start; page < &_end; page += 4096)
		(void)*page;
}
