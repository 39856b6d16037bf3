/* crowd processes|threads COUNT: makes so many short processes in turn, or so many threads that all live at once. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t all_there;

static void *attend(void *unused)
{
	access("/", F_OK);
	pthread_barrier_wait(&all_there);
	return NULL;
}

int main(int argc, char **argv)
{
	int count = atoi(argv[2]);
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 64 << 10);
	pthread_barrier_init(&all_there, NULL, count + 1);
	for (int i = 0; i < count; i++) {
		if (argv[1][0] == 't') {
			if (pthread_create(&thread, &small, attend, NULL))
				return 1;
		} else if (vfork() == 0) {
			_exit(0);
		} else if (wait(NULL) < 0) {
			return 1;
		}
	}
	if (argv[1][0] == 't')
		attend(NULL);
	return 0;
}
