/* Yields once in a child and once itself, then becomes the program that its argument names. */
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	pid_t child = fork();

	sched_yield();
	if (child == 0)
		return 0;
	wait(NULL);
	execv(argv[1], argv + 1);
	return 1;
}
