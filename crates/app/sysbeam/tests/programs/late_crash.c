/* Writes a byte to /dev/null as often as its argument says, while a second thread is blocked in a
 * read, then looks for /last/words and dies of SIGSEGV. A flight recorder shows the last writes
 * with the descriptor's name, which was sent long before, and the read that never ended. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static volatile int is_reading;

static void *wait_for_input(void *unused)
{
	int ends[2];
	char byte;
	pipe(ends);
	is_reading = 1;
	return (void *)read(ends[0], &byte, 1);
}

int main(int argc, char **argv)
{
	pthread_t reader;
	int null = open("/dev/null", O_WRONLY);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	pthread_create(&reader, NULL, wait_for_input, NULL);
	while (!is_reading)
		usleep(1000);
	usleep(100000);
	for (long left = atol(argv[1]); left > 0; left--)
		write(null, "x", 1);
	access("/last/words", F_OK);
	return *(volatile int *)0;
}
