/*
 * Reads and writes one byte at a time, in many short blocks, and prints the nanoseconds that a call
 * takes in the 5th percentile of them. That is steady where the total time is not.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define BLOCKS 400
#define CALLS 1000

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

static int compare(const void *left, const void *right)
{
	return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

int main(void)
{
	int in = open("/dev/zero", O_RDONLY), out = open("/dev/null", O_WRONLY);
	static double times[BLOCKS];
	char byte;

	for (int block = 0; block < BLOCKS; block++) {
		double start = now();

		for (int call = 0; call < CALLS; call += 2)
			if (read(in, &byte, 1) != 1 || write(out, &byte, 1) != 1)
				return 1;
		times[block] = (now() - start) / CALLS;
	}
	qsort(times, BLOCKS, sizeof(*times), compare);
	printf("%.0f\n", times[BLOCKS / 20]);
	return 0;
}
