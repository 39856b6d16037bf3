/* Usage: twins THREADS CALLS. Calls whose registers are all alike, and whose paths take turns in one
 * buffer. In a correct trace "/" always gives 0, and "/missing" always ENOENT. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static long calls;

static void *look(void *unused)
{
	char path[16];

	for (long i = 0; i < calls; i++) {
		strcpy(path, i % 3 ? "/" : "/missing");
		syscall(SYS_faccessat, AT_FDCWD, path, F_OK, 0, 0, 0);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[64];
	int count = atoi(argv[1]);

	calls = atol(argv[2]);
	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, look, NULL);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}
