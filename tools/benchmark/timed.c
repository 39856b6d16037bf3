/* timed FILE COMMAND...: runs the command, and writes its seconds, its peak memory in KiB and its CPU seconds to FILE. */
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
	double cpu = usage.ru_utime.tv_sec + usage.ru_stime.tv_sec + (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;

	return !file || fprintf(file, "%.6f %ld %.6f\n", elapsed, usage.ru_maxrss, cpu) < 0 || fclose(file) || status;
}
