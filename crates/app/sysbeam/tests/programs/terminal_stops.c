/* Three children signal themselves. One has a handler, and one is in an orphaned process group, so
 * only the last stops. Its parent gets no SIGCHLD for that, and a correct trace still tells of it. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void nothing(int number) {}

int main(void)
{
	sigaction(SIGCHLD, &(struct sigaction){ .sa_flags = SA_NOCLDSTOP }, NULL);
	if (!fork())
		return setpgid(0, 0), signal(SIGTTIN, nothing), raise(SIGTTIN);
	wait(NULL);
	if (!fork())
		return setsid(), signal(SIGTTOU, SIG_DFL), raise(SIGTTOU);
	wait(NULL);
	if (!fork())
		return setpgid(0, 0), signal(SIGTSTP, SIG_DFL), raise(SIGTSTP);
	pid_t stopped = waitpid(-1, NULL, WUNTRACED);

	return stopped < 0 || kill(stopped, SIGCONT) || wait(NULL) < 0;
}
