/* soak-churn FOLDER RATE: so many times a second, makes a process and a thread. Each of the three
 * uses descriptors of every kind, and files with names that never come again. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *folder;
static long round_number;

static void *use_descriptors(void *who)
{
	char first[4096], second[4096], byte;
	int ends[2];

	snprintf(first, sizeof(first), "%s/%s-%ld", folder, (char *)who, round_number);
	snprintf(second, sizeof(second), "%s/%s-%ld.old", folder, (char *)who, round_number);
	int file = open(first, O_RDWR | O_CREAT, 0600), copy = fcntl(file, F_DUPFD, round_number % 500);

	if (file < 0 || rename(first, second) || read(copy, &byte, 1) || unlink(second))
		exit(1);
	if (round_number % 2 ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		exit(1);
	if (write(ends[1], "x", 1) != 1 || read(ends[0], &byte, 1) != 1)
		exit(1);
	close(ends[0]);
	close(ends[1]);
	close(copy);
	close(file);
	return NULL;
}

int main(int argc, char **argv)
{
	struct timespec period = { 0, 999999999 / atoi(argv[2]) };
	int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	unsigned long long due = 0;

	folder = argv[1];
	timerfd_settime(timer, 0, &(struct itimerspec){ period, period }, NULL);
	for (; due || read(timer, &due, sizeof(due)) > 0; due--, round_number++) {
		pthread_t thread;

		use_descriptors("main");
		if (pthread_create(&thread, NULL, use_descriptors, "thread") || pthread_join(thread, NULL))
			return 1;
		if (fork() == 0) {
			use_descriptors("child");
			if (round_number % 8 == 0)
				execl("/bin/true", "true", (char *)NULL);
			if (round_number % 8 == 1)
				raise(SIGTERM);
			_exit(0);
		}
		wait(NULL);
	}
}
