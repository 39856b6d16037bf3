/* A daemon that keeps moving to a new process, faster than /proc can be searched. Each calls close(1001). */
#include <stdio.h>
#include <unistd.h>

int main(void)
{
	puts("ready");
	fflush(stdout);
	while (fork() == 0) {
		close(1001);
		usleep(2000);
	}
	return 0;
}
