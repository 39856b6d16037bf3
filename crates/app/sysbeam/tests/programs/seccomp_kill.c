/* Has seccomp answer chdir as the argument says: process, thread or trap. Another thread waits meanwhile. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static void ignore(int signal)
{
}

static void *refused(void *unused)
{
	chdir("/refused");
	return 0;
}

int main(int count, char **arguments)
{
	int action = !strcmp(arguments[1], "process") ? SECCOMP_RET_KILL_PROCESS :
		     !strcmp(arguments[1], "thread")  ? SECCOMP_RET_KILL_THREAD : SECCOMP_RET_TRAP;
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_chdir, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	pthread_t thread;

	setrlimit(RLIMIT_CORE, &(struct rlimit){});
	signal(SIGSYS, ignore);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, filter });
	pthread_create(&thread, 0, refused, 0);
	return pthread_join(thread, 0);
}
