/*
 * Sets the clock, so it runs only in a guest, with the argument "step". Three calls are marked:
 * before a step of an hour forwards, after it, and after a step of two hours backwards.
 * For each it prints the mark, and the time in nanoseconds before and after the call.
 */
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void mark(const char *name)
{
	long long before = now();

	access(name, F_OK);
	printf("%s %lld %lld\n", name, before, now());
}

static int step(int seconds)
{
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	time.tv_sec += seconds;
	return clock_settime(CLOCK_REALTIME, &time) || sleep(1);
}

int main(int argc, char **argv)
{
	if (argc != 2 || strcmp(argv[1], "step"))
		return 77;
	mark("unstepped");
	if (step(3600))
		return 77;
	mark("forwards");
	if (step(-7200))
		return 77;
	mark("backwards");
	/* A failure, for the flight recorder. */
	return 1;
}
