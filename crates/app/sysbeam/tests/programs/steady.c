/* steady ROUNDS: eight threads of a child each write, wait in epoll and read back, and the
 * parent watches for stops. It prints how often anything was disturbed, which must be never. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

static int rounds, disturbances;

static void *work(void *unused)
{
	struct epoll_event event = { EPOLLIN };
	int ends[2], set = epoll_create1(0), bad = pipe(ends);
	char bytes[3000] = "steady";

	epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event);
	for (int i = 0; i < rounds; i++) {
		if (i % 100 == 0)
			bad += epoll_wait(set, &event, 1, 1) != 0;
		bad += write(ends[1], bytes, sizeof(bytes)) != sizeof(bytes);
		bad += read(ends[0], bytes, sizeof(bytes)) != sizeof(bytes);
	}
	__sync_fetch_and_add(&disturbances, bad);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[8];
	int status;

	rounds = atoi(argv[1]);
	if (fork() == 0) {
		for (int i = 0; i < 8; i++)
			pthread_create(&threads[i], NULL, work, NULL);
		for (int i = 0; i < 8; i++)
			pthread_join(threads[i], NULL);
		return disturbances != 0;
	}
	while (waitpid(-1, &status, WUNTRACED | WCONTINUED) > 0)
		disturbances += status != 0;
	printf("%d disturbances\n", disturbances);
	return 0;
}
