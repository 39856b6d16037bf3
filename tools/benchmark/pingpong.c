/* pingpong COUNT: two processes on one CPU pass a byte back and forth through pipes, so every read waits. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int there[2], back[2];
	char byte = 0;
	cpu_set_t one = {};

	/* On two CPUs the time would be that of waking an idle one, which hides the tracer's. */
	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof(one), &one) || pipe(there) || pipe(back))
		return 1;
	pid_t child = fork();

	for (int left = atoi(argv[1]); left > 0; left--) {
		if (child ? write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1 :
			    read(there[0], &byte, 1) != 1 || write(back[1], &byte, 1) != 1)
			return 1;
	}
	wait(NULL);
	return 0;
}
