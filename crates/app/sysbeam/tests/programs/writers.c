/* writers THREADS WRITES [SIZE]: each thread writes one byte, or so many, to /dev/null so many times. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long writes, size;
static char *text;

static void *write_bytes(void *unused)
{
	int fd = open("/dev/null", O_WRONLY);

	for (long i = 0; i < writes; i++)
		if (write(fd, text, size) != size)
			exit(1);
	return NULL;
}

int main(int argc, char **argv)
{
	int count = atoi(argv[1]);
	pthread_t *threads = calloc(count, sizeof(*threads));

	writes = atol(argv[2]);
	size = argc > 3 ? atol(argv[3]) : 1;
	text = memset(malloc(size), 'x', size);
	for (int i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, write_bytes, NULL))
			return 1;
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
