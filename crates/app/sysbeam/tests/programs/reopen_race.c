/* One thread closes and reopens descriptor 50 as fast as it can while another uses it. */
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

static volatile int uses[2];

static void *reopen(void *unused)
{
	for (int round = 0; uses[0] < 2000 || uses[1] < 2000; round++) {
		int fd = open(round % 2 ? "/dev/zero" : "/dev/null", O_RDONLY);

		dup2(fd, 50);
		close(fd);
		if (round % 3 == 0)
			close(50);
	}
	return NULL;
}

int main(void)
{
	pthread_t thread;
	char byte;

	pthread_create(&thread, NULL, reopen, NULL);
	while (uses[0] < 2000 || uses[1] < 2000) {
		int length = read(50, &byte, 1);

		if (length >= 0 && uses[length]++ < 2000)
			lseek(50, 0, SEEK_SET);
	}
	return pthread_join(thread, NULL);
}
