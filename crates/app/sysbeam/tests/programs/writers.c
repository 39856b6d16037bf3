/* writers THREADS WRITES: each thread writes one byte to /dev/null so many times. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static long writes;

static void *write_bytes(void *unused)
{
	int fd = open("/dev/null", O_WRONLY);

	for (long i = 0; i < writes; i++)
		if (write(fd, "x", 1) != 1)
			exit(1);
	return NULL;
}

int main(int argc, char **argv)
{
	int count = atoi(argv[1]);
	pthread_t *threads = calloc(count, sizeof(*threads));

	writes = atol(argv[2]);
	for (int i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, write_bytes, NULL))
			return 1;
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
