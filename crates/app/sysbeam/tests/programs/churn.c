/* For attaching: one thread after another asks for a file with the next number and makes its
 * successor, and every twentieth execs the program anew. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char *self;

static void *step(void *argument)
{
	long number = (long)argument;
	pthread_t next;
	char text[24];

	sprintf(text, "%ld", number);
	access(text, F_OK);
	if (number % 20 == 0)
		execl(self, self, text, (char *)NULL);
	pthread_create(&next, NULL, step, (void *)(number + 1));
	pthread_detach(next);
	return NULL;
}

int main(int argc, char **argv)
{
	self = argv[0];
	if (argc == 1)
		dprintf(1, "ready\n");
	step((void *)(argc > 1 ? atol(argv[1]) + 1 : 1));
	for (;;)
		pause();
}
