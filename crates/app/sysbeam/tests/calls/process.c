/* Creating processes and waiting for them. */
#include "check.h"
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define USAGE "{ru_utime={tv_sec=<*>, tv_usec=<*>}, ru_stime={tv_sec=<*>, tv_usec=<*>}, ...}"
/* The child of a checked call leaves before it prints. */
#define CHECK_FORK(name, arguments, ...) \
	(marked_call(NR_##name UNWRAP arguments, 0, 0, 0, 0, 0, 0) ?: (_exit(7), 0), expect(__VA_ARGS__))

static int child_with(int signal)
{
	int child = fork();

	if (!child) {
		raise(signal);
		for (;;)
			pause();
	}
	return child;
}

static void clones(void)
{
	int tid = 0, pidfd = 0;
	struct { uint64_t flags, pidfd, child_tid, parent_tid, exit_signal, stack, stack_size, tls, set_tid, set_tid_size, cgroup, more; } args = { .exit_signal = SIGCHLD };

	CHECK_FORK(fork, (), "fork()");
	CHECK_FORK(clone, (SIGCHLD), "clone(child_stack=NULL, flags=SIGCHLD)");
	CHECK_FORK(clone, (0), "clone(child_stack=NULL, flags=0)");
	CHECK_FORK(clone, (CLONE_CHILD_CLEARTID | CLONE_CHILD_SETTID | SIGCHLD, 0, 0, &tid),
		   "clone(child_stack=NULL, flags=CLONE_CHILD_CLEARTID|CLONE_CHILD_SETTID|SIGCHLD, child_tidptr=%p)", &tid);
	CHECK_FORK(clone, (CLONE_PARENT_SETTID | SIGCHLD, 0, &tid), "clone(child_stack=NULL, flags=CLONE_PARENT_SETTID|SIGCHLD, parent_tid=[%d])", tid);
	CHECK_FORK(clone, (CLONE_PIDFD | SIGCHLD, 0, &pidfd), "clone(child_stack=NULL, flags=CLONE_PIDFD|SIGCHLD, parent_tid=[%d])", pidfd);
	CHECK(clone, (0xffffff00 | 99, 1, 2, 3, 4),
	      "clone(child_stack=0x1, flags=CLONE_VM|CLONE_FS|CLONE_FILES|CLONE_SIGHAND|CLONE_PIDFD|CLONE_PTRACE|CLONE_VFORK|CLONE_PARENT|CLONE_THREAD|CLONE_NEWNS|CLONE_SYSVSEM|CLONE_SETTLS|CLONE_PARENT_SETTID|CLONE_CHILD_CLEARTID|CLONE_UNTRACED|CLONE_CHILD_SETTID|CLONE_NEWCGROUP|CLONE_NEWUTS|CLONE_NEWIPC|CLONE_NEWUSER|CLONE_NEWPID|CLONE_NEWNET|CLONE_IO|0x400000|99, parent_tid=0x2, tls=0x4, child_tidptr=0x3)");

	CHECK_FORK(clone3, (&args, 64), "clone3({flags=0, exit_signal=SIGCHLD, stack=NULL, stack_size=0}, 64)");
	args.flags = CLONE_PIDFD | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
	args.pidfd = (long)&pidfd, args.parent_tid = args.child_tid = (long)&tid;
	CHECK_FORK(clone3, (&args, 88),
		   "clone3({flags=CLONE_PIDFD|CLONE_PARENT_SETTID|CLONE_CHILD_CLEARTID, pidfd=%p, child_tid=%p, parent_tid=%p, exit_signal=SIGCHLD, stack=NULL, stack_size=0} => {pidfd=[%d], parent_tid=[%d]}, 88)",
		   &pidfd, &tid, &tid, pidfd, tid);
	args = (typeof(args)){ 0x13f00080080 | CLONE_THREAD, .exit_signal = 999, 0x10, 0x20, 0x30, (long)(int[]){ 5, 6 }, 2, 9, 0xaa };
	CHECK(clone3, (&args, 96),
	      "clone3({flags=CLONE_THREAD|CLONE_SETTLS|CLONE_NEWTIME|CLONE_CLEAR_SIGHAND|CLONE_INTO_CGROUP|CLONE_AUTOREAP|CLONE_NNP|CLONE_PIDFD_AUTOKILL|CLONE_EMPTY_MNTNS|0x10000000000, exit_signal=999, stack=0x10, stack_size=0x20, tls=0x30, set_tid=[5, 6], set_tid_size=2, cgroup=9, /* bytes 88..95 */ \"\\xaa\\x00\\x00\\x00\\x00\\x00\\x00\\x00\"}, 96)");
	args = (typeof(args)){ .set_tid = 0x1000, .set_tid_size = 99 };
	CHECK(clone3, (&args, 96), "clone3({flags=0, exit_signal=0, stack=NULL, stack_size=0, set_tid=0x1000, set_tid_size=99}, 96)");
	CHECK(clone3, (&args, 63), "clone3(%p, 63)", &args);
	CHECK(clone3, (NULL, 88), "clone3(NULL, 88)");
	CHECK(clone3, (UNMAPPED, 88), "clone3(0x1000, 88)");
	while (waitpid(-1, NULL, __WALL) > 0)
		;
}

static void waits(void)
{
	int status, child = fork() ?: (_exit(3), 0);
	struct rusage usage;
	siginfo_t info;

	CHECK(wait4, (child, &status, 0, &usage), "wait4(%d, [{WIFEXITED(s) && WEXITSTATUS(s) == 3}], 0, " USAGE ")", child);
	child = child_with(SIGSTOP);
	CHECK(wait4, (-1, &status, WUNTRACED), "wait4(-1, [{WIFSTOPPED(s) && WSTOPSIG(s) == SIGSTOP}], WSTOPPED, NULL)");
	CHECK(wait4, (-1, &status, WNOHANG, &usage), "wait4(-1, %p, WNOHANG, %p)", &status, &usage);
	CHECK(waitid, (P_ALL, 0, &info, WEXITED | WNOHANG), "waitid(P_ALL, 0, {}, WNOHANG|WEXITED, NULL)");
	kill(child, SIGCONT);
	CHECK(wait4, (-1, &status, WCONTINUED), "wait4(-1, [{WIFCONTINUED(s)}], WCONTINUED, NULL)");
	kill(child, SIGKILL);
	CHECK(waitid, (P_PID, child, &info, WEXITED | WNOWAIT, &usage),
	      "waitid(P_PID, %d, {si_signo=SIGCHLD, si_code=CLD_KILLED, si_pid=%d, si_uid=%d, si_status=SIGKILL, si_utime=<*>, si_stime=<*>}, WEXITED|WNOWAIT, " USAGE ")", child, child, getuid());
	CHECK(wait4, (-1, &status, __WALL), "wait4(-1, [{WIFSIGNALED(s) && WTERMSIG(s) == SIGKILL}], __WALL, NULL)");
	CHECK(wait4, (-1, UNMAPPED, -1, UNMAPPED), "wait4(-1, 0x1000, WNOHANG|WEXITED|WSTOPPED|WCONTINUED|WNOWAIT|__WCLONE|__WALL|__WNOTHREAD|0x1efffff0, 0x1000)");
	CHECK(wait4, (-1, NULL, 0x10), "wait4(-1, NULL, 0x10 /* W??? */, NULL)");
	CHECK(waitid, (9, 1, UNMAPPED), "waitid(0x9 /* P_??? */, 1, 0x1000, 0, NULL)");
}

static void namespaces(void)
{
	struct { uint32_t size, spare; uint64_t id; uint32_t type, spare2; uint64_t user; } request = { 32, 0, 0, CLONE_NEWUTS | CLONE_NEWNS, 0, -1 };
	struct { uint32_t epoll, target, offset; } slot = { 50, 51, 2 };
	uint64_t ids[2];
	int me = getpid();

	CHECK(unshare, (0), "unshare(0)");
	CHECK(unshare, (1), "unshare(0x1 /* CLONE_??? */)");
	CHECK(unshare, (0xffffffff), "unshare(CLONE_NEWTIME|CLONE_VM|CLONE_FS|CLONE_FILES|CLONE_SIGHAND|CLONE_THREAD|CLONE_NEWNS|CLONE_SYSVSEM|CLONE_NEWCGROUP|CLONE_NEWUTS|CLONE_NEWIPC|CLONE_NEWUSER|CLONE_NEWPID|CLONE_NEWNET|0x81f8f07f)");
	CHECK(setns, (-1, 0), "setns(-1, 0)");
	CHECK(setns, (-1, -1), "setns(-1, CLONE_NEWTIME|CLONE_NEWNS|CLONE_NEWCGROUP|CLONE_NEWUTS|CLONE_NEWIPC|CLONE_NEWUSER|CLONE_NEWPID|CLONE_NEWNET|0x81fdff7f)");
	CHECK(listns, (&request, ids, 2, 0), "listns({size=32, ns_id=0, ns_type=MNT_NS|UTS_NS, user_ns_id=LISTNS_CURRENT_USER}, <*>, 2, 0)");
	request = (typeof(request)){ 32, 1, 2, -1, 4, 5 };
	CHECK(listns, (&request, ids, 2, 0), "listns({size=32, spare=0x1, ns_id=0x2, ns_type=TIME_NS|MNT_NS|CGROUP_NS|UTS_NS|IPC_NS|USER_NS|PID_NS|NET_NS|0x81fdff7f, spare2=0x4, user_ns_id=0x5}, %p, 2, 0)", ids);
	request.size = 8;
	CHECK(listns, (&request, ids, 2, 0), "listns({size=8}, %p, 2, 0)", ids);
	CHECK(listns, (UNMAPPED, NULL, 0, 8), "listns(0x1000, NULL, 0, 0x8)");
	CHECK(kcmp, (me, me, 0, 0, 1), "kcmp(%d, %d, KCMP_FILE, 0, 1)", me, me);
	CHECK(kcmp, (me, me, 1, 2, 3), "kcmp(%d, %d, KCMP_VM)", me, me);
	CHECK(kcmp, (me, me, 7, 3, &slot), "kcmp(%d, %d, KCMP_EPOLL_TFD, 3, {efd=50, tfd=51, toff=2})", me, me);
	CHECK(kcmp, (me, me, 99, 2, 3), "kcmp(%d, %d, 0x63 /* KCMP_??? */, 0x2, 0x3)", me, me);
	int pidfd = CHECK(pidfd_open, (me, O_NONBLOCK), "pidfd_open(%d, PIDFD_NONBLOCK)", me);
	CHECK(pidfd_open, (-1, 0x882), "pidfd_open(-1, PIDFD_NONBLOCK|PIDFD_THREAD|0x2)");
	CHECK(pidfd_getfd, (pidfd, 1, 0), "pidfd_getfd(%d, 1, 0)", pidfd);
	CHECK(pidfd_getfd, (-10000, 99, 3), "pidfd_getfd(-10000, 99, 0x3)");
}

static void limits(void)
{
	struct rlimit limit = { 1024, 4096 }, old;
	struct rusage usage;

	CHECK(setrlimit, (RLIMIT_CORE, &limit), "setrlimit(RLIMIT_CORE, {rlim_cur=1024, rlim_max=4*1024})");
	CHECK(getrlimit, (RLIMIT_CORE, &old), "getrlimit(RLIMIT_CORE, {rlim_cur=<*>, rlim_max=<*>})");
	limit = (struct rlimit){ -1, 2049 };
	CHECK(setrlimit, (99, &limit), "setrlimit(0x63 /* RLIMIT_??? */, {rlim_cur=RLIM64_INFINITY, rlim_max=2049})");
	CHECK(getrlimit, (RLIMIT_AS, UNMAPPED), "getrlimit(RLIMIT_AS, 0x1000)");
	limit = (struct rlimit){ 0, 0 };
	CHECK(prlimit64, (0, RLIMIT_CORE, &limit, NULL), "prlimit64(0, RLIMIT_CORE, {rlim_cur=0, rlim_max=0}, NULL)");
	CHECK(prlimit64, (0, RLIMIT_CORE, NULL, &old), "prlimit64(0, RLIMIT_CORE, NULL, {rlim_cur=0, rlim_max=0})");
	CHECK(getrusage, (RUSAGE_CHILDREN, &usage), "getrusage(RUSAGE_CHILDREN, " USAGE ")");
	CHECK(getrusage, (-2, NULL), "getrusage(RUSAGE_BOTH, NULL)");
	CHECK(getrusage, (9, UNMAPPED), "getrusage(0x9 /* RUSAGE_??? */, 0x1000)");
}

int main(void)
{
	char *words[] = { "a", "b c", NULL };

	setvbuf(stdout, NULL, _IOLBF, 0);
	sigprocmask(SIG_BLOCK, &(sigset_t){ { 1 << (SIGCHLD - 1) } }, NULL);
	clones();
	waits();
	namespaces();
	limits();
	CHECK(execve, ("missing", words, words), "execve(\"missing\", [\"a\", \"b c\"], %p /* 2 vars */)", words);
	CHECK(execve, (NULL, NULL, UNMAPPED), "execve(NULL, NULL, 0x1000)");
	CHECK(execveat, (AT_FDCWD, "missing", words + 2, words + 1, 0x11100), "execveat(AT_FDCWD, \"missing\", [], %p /* 1 var */, AT_SYMLINK_NOFOLLOW|AT_EMPTY_PATH|AT_EXECVE_CHECK)", words + 1);
	CHECK(execveat, (-1, NULL, NULL, NULL, 0xffff), "execveat(-1, NULL, NULL, NULL, AT_SYMLINK_NOFOLLOW|AT_EMPTY_PATH|0xeeff)");
	CHECK(personality, (0xffffffff), "personality(0xffffffff) = 0 (PER_LINUX)");
	CHECK(personality, (0x40008), "personality(PER_LINUX32|ADDR_NO_RANDOMIZE) = 0 (PER_LINUX)");
	CHECK(personality, (0x14100055), "personality(0x55 /* PER_??? */|MMAP_PAGE_ZERO|STICKY_TIMEOUTS|0x10000000) = 0x40008 (PER_LINUX32|ADDR_NO_RANDOMIZE)");
	CHECK(personality, (0), "personality(PER_LINUX) = 0x14100055 (<*>)");
	fflush(stdout);
	puts("exit_group(0) = ?");
	marked_call(NR_exit_group, 0, 0, 0, 0, 0, 0);
}
