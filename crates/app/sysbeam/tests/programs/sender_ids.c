/* A process in new PID and user namespaces is signalled from outside and from inside. Each sender
 * sends SIGUSR1, which is ignored, and then SIGUSR2, whose handler prints the ids that it gets.
 * A correct trace has those ids for both. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int handled[2], go[2];
static char byte;

static void print(int number, siginfo_t *info, void *context)
{
	dprintf(1, "pid %d uid %d\n", info->si_pid, info->si_uid);
	write(handled[1], "h", 1);
}

static int to_thread(pid_t pid, int number) { return tgkill(pid, pid, number); }
static int with_value(pid_t pid, int number) { return sigqueue(pid, number, (union sigval){ 7 }); }

static void send_both(int (*send)(pid_t, int), pid_t pid)
{
	send(pid, SIGUSR1);
	send(pid, SIGUSR2);
	read(handled[0], &byte, 1);
}

static int inside(void)
{
	read(go[0], &byte, 1);
	if (!fork()) {
		send_both(kill, 1), send_both(to_thread, 1), send_both(with_value, 1);
		_exit(0);
	}
	wait(NULL);
	pipe(go), close(go[0]), write(go[1], "x", 1);
	pid_t victim = fork();

	if (!victim)
		pause();
	kill(victim, SIGTERM);
	return wait(NULL) != victim;
}

int main(void)
{
	struct sigaction action = { .sa_sigaction = print, .sa_flags = SA_SIGINFO | SA_RESTART };
	char path[64];

	pipe(handled), pipe(go);
	signal(SIGUSR1, SIG_IGN), signal(SIGPIPE, SIG_IGN), sigaction(SIGUSR2, &action, NULL);
	pid_t child = syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0);

	if (child <= 0)
		return child ? 77 : inside();
	send_both(kill, child);
	sprintf(path, "/proc/%d/uid_map", child);
	/* The kernel keeps a map of more than five ranges in another way. Only root may make one. */
	const char *more = getuid() ? "" : "1 11 1\n2 12 1\n3 13 1\n4 14 1\n5 15 1\n";

	dprintf(open(path, O_WRONLY), "%s1234 %d 1\n", more, getuid());
	send_both(kill, child);
	write(go[1], "g", 1);
	return wait(NULL) != child;
}
