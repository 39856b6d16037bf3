/*
 * swap LIBA LIBB: loads two libraries in turn at one address. lseek(-1, N) comes from the first
 * where N is even, and from the second where it is odd. Between calls 1 and 2 its parent, the
 * tracer, is stopped while more is mapped than its rings can tell. Call 4 is made
 * once standard input has a byte, and the program ends when it has no more.
 *
 * With -DNAME=… this is a library.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef NAME
long NAME(long number)
{
	/* Each call takes a page fault here too. */
	static volatile char pages[8][4096];

	pages[number + 1][0] = 1;
	return lseek(-1, number, SEEK_SET) + 1;
}
#else
static char **libraries;

static void call(long number)
{
	static void *library;

	if (library)
		dlclose(library);
	library = dlopen(libraries[number % 2], RTLD_NOW);
	((long (*)(long))dlsym(library, number % 2 ? "from_b" : "from_a"))(number);
}

static int is_stopped(pid_t pid)
{
	char text[256];

	sprintf(text, "/proc/%d/stat", pid);
	int file = open(text, O_RDONLY);

	text[read(file, text, sizeof(text) - 1)] = 0;
	close(file);
	return strstr(text, ") T ") != NULL;
}

int main(int argc, char **argv)
{
	char name[250] = "";
	cpu_set_t here = {};

	libraries = argv + 1;
	CPU_SET(sched_getcpu(), &here);
	sched_setaffinity(0, sizeof(here), &here);
	call(0);
	call(1);
	kill(getppid(), SIGSTOP);
	while (!is_stopped(getppid()))
		usleep(1000);
	int file = memfd_create(memset(name, 'x', sizeof(name) - 1), 0);

	for (int i = 0; i < 20000; i++)
		munmap(mmap(NULL, 1 << 20, PROT_EXEC, MAP_PRIVATE, file, 0), 1 << 20);
	/* Shorter records take the room that is left. */
	for (int i = 0; i < 10; i++)
		munmap(mmap(NULL, 1 << 20, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1 << 20);
	call(2);
	kill(getppid(), SIGCONT);
	if (read(0, name, 1) != 1)
		return 1;
	/* This library's mapping was lost, and is still there. */
	((long (*)(long))dlsym(dlopen(libraries[0], RTLD_NOW), "from_a"))(4);
	return read(0, name, 1);
}
#endif
