/* For attaching: prints "ready", then two threads and now and then a child each ask for a
 * file of their own name, until the process is killed. */
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static void *tick(void *unused)
{
	for (;;) {
		access("tick-thread", F_OK);
		usleep(20000);
	}
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, tick, NULL);
	dprintf(1, "ready\n");
	for (;;) {
		access("tick-main", F_OK);
		if (fork() == 0)
			_exit(access("tick-child", F_OK));
		wait(NULL);
		usleep(20000);
	}
}
