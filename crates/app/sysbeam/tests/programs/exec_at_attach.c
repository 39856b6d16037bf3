/* For attaching: prints "ready" once it has 1,000 threads. The last execs the arguments as soon
 * as the first is being debugged, which is most likely before the others are. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile int first;

static void *idle(void *is_first)
{
	if (is_first)
		first = syscall(SYS_gettid);
	for (;;)
		pause();
}

static void *watch(void *arguments)
{
	char text[512] = "";

	while (!first)
		usleep(100);
	sprintf(text, "/proc/self/task/%d/status", first);
	int status = open(text, O_RDONLY | O_CLOEXEC);

	dprintf(1, "ready\n");
	while (pread(status, text, sizeof(text) - 1, 0) > 0 && strstr(text, "TracerPid:\t0\n"))
		;
	execv(*(char **)arguments, arguments);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	for (long i = 0; i < 1000; i++)
		pthread_create(&thread, NULL, idle, (void *)(long)(i == 0));
	pthread_create(&thread, NULL, watch, argv + 1);
	idle(NULL);
}
