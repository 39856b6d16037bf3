/* Four threads number 5000 calls each, and move to the other of two CPUs after every 100. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

static void *wander(void *unused)
{
	for (int number = 0; number < 5000; number++) {
		cpu_set_t cpus;

		CPU_ZERO(&cpus);
		CPU_SET(number / 100 % 2, &cpus);
		if (number % 100 == 0)
			sched_setaffinity(0, sizeof(cpus), &cpus);
		lseek(0, number, SEEK_SET);
	}
	return NULL;
}

int main(void)
{
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, wander, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
