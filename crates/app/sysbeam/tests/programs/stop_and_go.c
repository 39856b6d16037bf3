/* Stops and continues a child whose threads never cease to make calls, and waits for each of those
 * signals to take effect. If a tracer that holds the threads back destroys one, it never ends. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static int continued[2];
static void tell(int number) { write(continued[1], "c", 1); }

static void *work(void *unused)
{
	for (;;)
		getppid();
}

int main(void)
{
	pthread_t thread;
	char byte;

	pipe(continued);
	signal(SIGCONT, tell);
	pid_t child = fork();

	if (!child) {
		for (int i = 0; i < 3; i++)
			pthread_create(&thread, NULL, work, NULL);
		work(NULL);
	}
	for (int i = 0; i < 200; i++) {
		i % 2 ? kill(child, SIGSTOP) : tgkill(child, child, SIGSTOP);
		waitpid(child, NULL, WUNTRACED);
		/* The second finds the threads running, or held. */
		for (int twice = 0; twice < 2; twice++) {
			kill(child, SIGCONT);
			read(continued[0], &byte, 1);
		}
	}
	kill(child, SIGKILL);
	return wait(NULL) != child;
}
