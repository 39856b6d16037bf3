/* Does the thing that its argument names, the same way each time. Built static, so that it does little else. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* On the stack, where BPF can always read it. */
#define WARM(text) ((char[]){ text })

static char **arguments;
static volatile int *has_started;

/* strace counts a new thread only once it has run. */
static void await_start(void)
{
	while (!*has_started)
		usleep(1000);
}

/* Waits until the thread or process `id` sleeps in the call `number`. */
static void await_call(int id, int number)
{
	char path[64], text[64] = "";

	*has_started = 1;
	sprintf(path, "/proc/%d/syscall", id);
	for (int seen = 0; seen < 3; usleep(10000)) {
		int fd = open(path, O_RDONLY);

		pread(fd, text, sizeof(text) - 1, 0);
		close(fd);
		seen = text[0] != 'r' && atoi(text) == number ? seen + 1 : 0;
	}
}

static void files(void)
{
	char buffer[64];
	struct stat status;
	int fd = open(WARM("data"), O_RDWR | O_CREAT | O_TRUNC, 0600);

	write(fd, WARM("a line of text that is longer than the limit\n"), 45);
	write(fd, WARM("\1b\377\n"), 4);
	lseek(fd, 2, SEEK_SET);
	read(fd, buffer, 20);
	syscall(SYS_fstat, fd, &status);
	dup2(fd, 9);
	close(fd);
	access(WARM("missing"), R_OK);
	close(9);
	close(77);
}

static void vectors(void)
{
	char first[4], second[40];
	struct iovec out[] = { { WARM("abc"), 3 }, { WARM("twenty bytes of text"), 20 } };
	struct iovec in[] = { { first, sizeof(first) }, { second, sizeof(second) } };
	struct mmsghdr sent = { { .msg_iov = out, .msg_iovlen = 2 } }, got = { { .msg_iov = in, .msg_iovlen = 2 } };
	int pair[2];

	socketpair(AF_UNIX, SOCK_DGRAM, 0, pair);
	writev(pair[0], out, 2);
	readv(pair[1], in, 2);
	sendmsg(pair[0], &sent.msg_hdr, 0);
	recvmsg(pair[1], &got.msg_hdr, 0);
	sendmmsg(pair[0], &sent, 1, 0);
	recvmmsg(pair[1], &got, 1, 0, NULL);
}

static void long_poll(void)
{
	struct pollfd list[50] = {};

	list[49].fd = dup2(open(WARM("data"), O_RDWR | O_CREAT, 0600), 9);
	poll(list, 49, 0);
	poll(list, 50, 0);
}

static void special_files(void)
{
	sigset_t signals = { { 1 << (SIGINT - 1) | 1 << (SIGQUIT - 1) } };
	int pair[2], counter = eventfd(5, EFD_SEMAPHORE);

	eventfd_write(counter, 2);
	close(counter);
	close(open(WARM("/dev/null"), O_RDONLY));
	close(open(WARM("/dev/ptmx"), O_RDWR | O_NOCTTY));
	close(syscall(SYS_pidfd_open, getpid(), 0));
	close(signalfd(-1, &signals, 0));
	socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
	close(pair[0]);
}

/* The child acts only while its parent waits, so the order of all lines is fixed. */
static void child(void)
{
	int parent = syscall(SYS_gettid), status;

	if (syscall(SYS_fork) == 0) {
		await_call(parent, SYS_wait4);
		getpid();
		_exit(7);
	}
	await_start();
	wait(&status);
}

static void pid_namespace(void)
{
	unshare(CLONE_NEWPID);
	if (syscall(SYS_fork) == 0)
		_exit(getpid());
	wait(NULL);
}

static void *exec_when_paused(void *unused)
{
	await_call(getpid(), SYS_pause);
	execv(arguments[0], (char *[]){ arguments[0], WARM("nothing"), NULL });
	return NULL;
}

static void *exit_when_reading(void *unused)
{
	await_call(getpid(), SYS_read);
	exit(3);
}

static void *read_input(void *unused)
{
	char byte;

	read(0, &byte, 1);
	return NULL;
}

static void thread_exec(void)
{
	pthread_create(&(pthread_t){ 0 }, NULL, exec_when_paused, NULL);
	await_start();
	pause();
}

static void dies_in_call(void)
{
	int ends[2];

	pipe(ends);
	pthread_create(&(pthread_t){ 0 }, NULL, exit_when_reading, NULL);
	await_start();
	read(ends[0], ends, 1);
}

static void threads(void)
{
	pthread_create(&(pthread_t){ 0 }, NULL, read_input, NULL);
	read_input(NULL);
}

static void on_signal(int number)
{
}

static void signals(void)
{
	signal(SIGUSR1, on_signal);
	kill(getpid(), SIGUSR1);
	kill(getpid(), SIGTERM);
}

static void restart(void)
{
	int parent = syscall(SYS_gettid);

	if (syscall(SYS_fork) == 0) {
		await_call(parent, SYS_poll);
		kill(parent, SIGSTOP);
		await_call(parent, SYS_poll);
		kill(parent, SIGCONT);
		await_call(parent, SYS_restart_syscall);
		_exit(kill(parent, SIGKILL));
	}
	poll(NULL, 0, 1000000);
}

/* One call waits without using the CPU. */
static void counted(void)
{
	for (int i = 0; i < 200; i++)
		close(i % 4 ? -1 : dup(0));
	poll(NULL, 0, 300);
}

int main(int count, char **words)
{
	arguments = words;
	has_started = mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
#define OFFER(name) if (!strcmp(words[1], #name)) name()
	OFFER(files);
	OFFER(vectors);
	OFFER(long_poll);
	OFFER(special_files);
	OFFER(child);
	OFFER(pid_namespace);
	OFFER(thread_exec);
	OFFER(dies_in_call);
	OFFER(threads);
	OFFER(signals);
	OFFER(restart);
	OFFER(counted);
	return 0;
}
