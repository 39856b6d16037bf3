/*
 * waits SCENE [ARGUMENT]: makes calls wait in known ways. Each call of interest is the only one
 * of its name, or the last.
 */
#define _GNU_SOURCE
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>

#include "asleep.h"
#include "uring.h"

static char byte;
static struct iovec one_byte = { &byte, 1 };

static pid_t fork_as(const char *name)
{
	pid_t child = fork();

	if (!child) {
		prctl(PR_SET_NAME, name);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	}
	return child;
}

static long milliseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* A child wakes readv by a write, and waitid by its end. */
static void by_thread(void)
{
	int ends[2];
	siginfo_t info;

	pipe(ends);
	if (!fork_as("writer")) {
		wait_until_asleep(getppid());
		writev(ends[1], &one_byte, 1);
		wait_until_asleep(getppid());
		_exit(0);
	}
	readv(ends[0], &one_byte, 1);
	waitid(P_ALL, 0, &info, WEXITED);
}

/* The packet comes in a soft interrupt, which borrows its sender. */
static void by_network(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	int server = socket(AF_INET, SOCK_DGRAM, 0);

	if (bind(server, (void *)&address, size) || getsockname(server, (void *)&address, &size))
		exit(1);
	if (!fork_as("sender")) {
		wait_until_asleep(getppid());
		_exit(sendto(server, "x", 1, 0, (void *)&address, size) != 1);
	}
	recvfrom(server, &byte, 1, 0, NULL, NULL);
	wait(NULL);
}

/* On a CPU that another process keeps busy: a timer ends poll, and getrandom has to share. */
static void beside_a_hog(void)
{
	size_t size = 1 << 20;
	char *buffer = mmap(NULL, 1 << 30, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	cpu_set_t one = {};

	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	pid_t hog = fork_as("hog");

	while (!hog)
		;
	poll(NULL, 0, 30);
	for (long used = 0; used < 30 && size <= 1 << 30; size *= 2) {
		long before = milliseconds(CLOCK_THREAD_CPUTIME_ID);

		getrandom(buffer, size, 0);
		used = milliseconds(CLOCK_THREAD_CPUTIME_ID) - before;
	}
	kill(hog, SIGKILL);
	wait(NULL);
}

/* The kernel counts a wait for io_uring as I/O, so this needs no disk. */
static void for_request(void)
{
	int ends[2];

	pipe(ends);
	if (!fork_as("feeder")) {
		wait_until_asleep(getppid());
		_exit(write(ends[1], "x", 1) != 1);
	}
	set_up();
	ADD(.opcode = IORING_OP_READ, .fd = ends[0], .addr = (long)&byte, .len = 1);
	run(1);
	wait(NULL);
}

/* A read that goes past the page cache. */
static void for_disk(const char *path)
{
	static char block[1 << 20] __attribute__((aligned(4096)));
	int file = open(path, O_RDWR | O_CREAT | O_DIRECT, 0600);

	if (pwrite(file, block, sizeof(block), 0) != sizeof(block))
		exit(1);
	for (int i = 0; i < 8; i++)
		preadv(file, &(struct iovec){ block, sizeof(block) }, 1, 0);
}

/* Joins a cgroup, and uses 60 ms of CPU time, most of it in calls. */
static void in_cgroup(const char *procs)
{
	static char buffer[1 << 18];

	if (write(open(procs, O_WRONLY), "0", 1) != 1)
		exit(1);
	for (long start = milliseconds(CLOCK_THREAD_CPUTIME_ID); milliseconds(CLOCK_THREAD_CPUTIME_ID) < start + 60;)
		getrandom(buffer, sizeof(buffer), 0);
}

int main(int argc, char **argv)
{
	if (!strcmp(argv[1], "all")) {
		by_thread();
		by_network();
		for_request();
		beside_a_hog();
	} else if (!strcmp(argv[1], "thread")) {
		by_thread();
	} else if (!strcmp(argv[1], "disk")) {
		for_disk(argv[2]);
	} else if (!strcmp(argv[1], "cgroup")) {
		in_cgroup(argv[2]);
	} else {
		/* Whoever opens the FIFO and writes is not the tracer's concern. */
		readv(open(argv[2], O_RDWR), &one_byte, 1);
	}
	return 0;
}
