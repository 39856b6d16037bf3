/* `hammer threads N`: eight threads each make N rounds of calls as fast as they can.
 * `hammer processes N`: N short processes each call getppid once.
 * `hammer varied`: one thread fails in more ways than its table of counts has room for. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static long rounds;

static void *work(void *unused)
{
	for (long round = 0; round < rounds; round++) {
		getppid();
		if (round % 4 == 0)
			dup(-1);
	}
	return unused;
}

int main(int count, char **words)
{
	pthread_t threads[8];

	rounds = count > 2 ? atol(words[2]) : 0;
	if (!strcmp(words[1], "threads")) {
		for (int i = 0; i < 8; i++)
			pthread_create(&threads[i], NULL, work, NULL);
		for (int i = 0; i < 8; i++)
			pthread_join(threads[i], NULL);
	} else if (!strcmp(words[1], "processes")) {
		for (long i = 0; i < rounds; i++) {
			if (vfork() == 0) {
				syscall(SYS_getppid);
				_exit(0);
			}
			wait(NULL);
		}
	} else {
		for (int i = 0; i < 20000; i++)
			syscall(900 + i % 200);
	}
	return 0;
}
