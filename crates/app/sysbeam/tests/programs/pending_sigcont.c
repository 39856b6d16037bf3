/* pending_sigcont BLOCKED WRITES: a blocked SIGCONT is pending through so many writes. However a
 * tracer holds the program back meanwhile, it prints "handled 1, others 0", as it does untraced.
 * It prints its id first, and begins at the end of its input.
 *
 * BLOCKED is "one" for SIGCONT alone, "most" for all but SIGCHLD, "all", "threaded" for all in a
 * program that has had threads, or "late" for all with the SIGCONT sent only after the writes. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile int handled, others;
static void count(int number) { number == SIGCONT ? handled++ : others++; }
static void *nothing(void *unused) { return NULL; }

int main(int argc, char **argv)
{
	int is_late = !strcmp(argv[1], "late"), null = open("/dev/null", O_WRONLY);
	char bytes[4096];
	pthread_t thread;
	sigset_t set;

	if (!strcmp(argv[1], "threaded"))
		pthread_create(&thread, NULL, nothing, NULL), pthread_join(thread, NULL);
	strcmp(argv[1], "one") ? sigfillset(&set) : sigemptyset(&set);
	sigaddset(&set, SIGCONT);
	if (!strcmp(argv[1], "most"))
		sigdelset(&set, SIGCHLD);
	signal(SIGCONT, count), signal(SIGCHLD, count), signal(SIGURG, count);
	sigprocmask(SIG_BLOCK, &set, NULL);
	if (!is_late)
		raise(SIGCONT);
	dprintf(1, "%d\n", getpid());
	getchar();
	memset(bytes, 'x', sizeof(bytes));
	for (int i = atoi(argv[2]); i > 0; i--)
		write(null, bytes, sizeof(bytes));
	if (is_late)
		raise(SIGCONT);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	printf("handled %d, others %d\n", handled, others);
}
