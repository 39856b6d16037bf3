/* timed FILE COMMAND...: runs the command, and writes its time in seconds and its peak memory in KiB to FILE. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	double start = now();
	struct rusage usage;
	int status;
	pid_t child = fork();

	if (child == 0) {
		execvp(argv[2], argv + 2);
		_exit(127);
	}
	if (wait4(child, &status, 0, &usage) < 0)
		return 1;
	double elapsed = now() - start;
	FILE *file = fopen(argv[1], "w");

	return !file || fprintf(file, "%.6f %ld\n", elapsed, usage.ru_maxrss) < 0 || fclose(file) || status;
}
