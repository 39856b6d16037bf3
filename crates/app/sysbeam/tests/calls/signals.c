/* Sending, handling and waiting for signals. */
#include "check.h"
#include <signal.h>

#define BIT(signal) (1UL << ((signal) - 1))

/* Queues a signal that is never sent, since the descriptor is not valid. */
#define CHECK_INFO(signal, code, text, ...) \
	CHECK(pidfd_send_signal, (-1, 0, info_of(signal, code, (long[6]){ __VA_ARGS__ })), "pidfd_send_signal(-1, 0, {si_signo=" text "}, 0)")

static siginfo_t *info_of(int signal, int code, const long *rest)
{
	static siginfo_t info;

	info.si_signo = signal, info.si_code = code;
	memcpy(&info._sifields, rest, 6 * sizeof(long));
	return &info;
}

static void infos(void)
{
	CHECK_INFO(SIGINT, SI_USER, "SIGINT, si_code=SI_USER, si_pid=1, si_uid=2", 0x200000001, 3);
	CHECK_INFO(SIGINT, SI_TKILL, "SIGINT, si_code=SI_TKILL, si_pid=1, si_uid=-1", 0xffffffff00000001, 3);
	CHECK_INFO(SIGINT, SI_QUEUE, "SIGINT, si_code=SI_QUEUE, si_pid=1, si_uid=0, si_int=3, si_ptr=0x3", 1, 3);
	CHECK_INFO(SIGINT, SI_MESGQ, "SIGINT, si_code=SI_MESGQ, si_pid=0, si_uid=0", 0);
	CHECK_INFO(SIGINT, -99, "SIGINT, si_code=0xffffff9d, si_pid=0, si_uid=0", 0);
	CHECK_INFO(34, SI_TIMER, "SIGRT_2, si_code=SI_TIMER, si_timerid=0x11, si_overrun=2, si_int=0, si_ptr=NULL", 0x200000011);
	CHECK_INFO(SIGINT, SI_SIGIO, "SIGINT, si_code=SI_SIGIO, si_band=65, si_fd=9", 65, 9);
	CHECK_INFO(SIGALRM, SI_KERNEL, "SIGALRM, si_code=SI_KERNEL", 0);
	CHECK_INFO(99, 3, "99, si_code=0x3, si_pid=1, si_uid=0, si_int=2, si_ptr=0x2", 1, 2);
	CHECK_INFO(SIGCHLD, CLD_EXITED, "SIGCHLD, si_code=CLD_EXITED, si_pid=1, si_uid=0, si_status=2, si_utime=0, si_stime=123 /* 1.23 s */", 1, 2, 0, 123);
	CHECK_INFO(SIGCHLD, CLD_DUMPED, "SIGCHLD, si_code=CLD_DUMPED, si_pid=1, si_uid=0, si_status=SIGABRT, si_utime=100 /* 1.00 s */, si_stime=0", 1, 6, 100);
	CHECK_INFO(SIGSEGV, SI_KERNEL, "SIGSEGV, si_code=SI_KERNEL, si_addr=NULL", 0);
	CHECK_INFO(SIGSEGV, SEGV_MAPERR, "SIGSEGV, si_code=SEGV_MAPERR, si_addr=0x8", 8, 1);
	CHECK_INFO(SIGSEGV, SEGV_BNDERR, "SIGSEGV, si_code=SEGV_BNDERR, si_addr=0x8", 8, 1, 2, 3);
	CHECK_INFO(SIGSEGV, SEGV_PKUERR, "SIGSEGV, si_code=SEGV_PKUERR, si_addr=0x8", 8, 1, 2);
	CHECK_INFO(SIGBUS, BUS_ADRERR, "SIGBUS, si_code=BUS_ADRERR, si_addr=0x8", 8, 12);
	CHECK_INFO(SIGBUS, BUS_MCEERR_AR, "SIGBUS, si_code=BUS_MCEERR_AR, si_addr=0x8", 8, 12);
	CHECK_INFO(SIGILL, ILL_ILLOPN, "SIGILL, si_code=ILL_ILLOPN, si_addr=0x8", 8, 1);
	CHECK_INFO(SIGILL, ILL_ILLTRP, "SIGILL, si_code=ILL_ILLTRP, si_addr=0x8", 8, 1);
	CHECK_INFO(SIGFPE, FPE_INTDIV, "SIGFPE, si_code=FPE_INTDIV, si_addr=0x8", 8, 1);
	CHECK_INFO(SIGTRAP, TRAP_BRKPT, "SIGTRAP, si_code=TRAP_BRKPT, si_addr=0x8", 8, 1);
	CHECK_INFO(SIGTRAP, 6, "SIGTRAP, si_code=TRAP_PERF, si_addr=0x8", 8, 1, 0x100000005);
	CHECK_INFO(SIGIO, POLL_IN, "SIGIO, si_code=POLL_IN, si_band=65, si_fd=9", 65, 9);
	CHECK_INFO(SIGIO, POLL_HUP, "SIGIO, si_code=POLL_HUP, si_band=65, si_fd=9", 65, 9);
	CHECK_INFO(SIGIO, SI_KERNEL, "SIGIO, si_code=SI_KERNEL", 65, 9);
	CHECK_INFO(SIGSYS, 1, "SIGSYS, si_code=SYS_SECCOMP, si_call_addr=0x8, si_syscall=__NR_write, si_arch=AUDIT_ARCH_X86_64", 8, 0xc000003e00000001);
	CHECK_INFO(SIGSYS, 2, "SIGSYS, si_code=SYS_USER_DISPATCH, si_call_addr=0x8, si_syscall=1 /* exit */, si_arch=AUDIT_ARCH_I386", 8, 0x4000000300000001);
	CHECK_INFO(SIGSYS, 1, "SIGSYS, si_code=SYS_SECCOMP, si_call_addr=0x8, si_syscall=900, si_arch=0x5 /* AUDIT_ARCH_??? */", 8, 0x500000384);
}

/* The next call after this one's is the return from the handler. */
static void mark_return(int signal)
{
	syscall(MARK);
}

int main(void)
{
	struct { long handler, flags, restorer, mask; } action = { 1, SA_RESTART, 0x20, BIT(SIGINT) | BIT(64) }, old;
	unsigned long set = BIT(SIGUSR1) | BIT(SIGUSR2), all = -1, old_set;
	static char memory[65536];
	stack_t stack = { memory, 0, sizeof(memory) }, old_stack;
	siginfo_t info = { .si_signo = SIGUSR1, .si_errno = ENOENT, .si_code = SI_QUEUE };
	struct timespec time = { 0, 5 };
	int me = getpid();

	infos();
	CHECK(rt_sigaction, (SIGUSR2, &action, NULL, 8), "rt_sigaction(SIGUSR2, {sa_handler=SIG_IGN, sa_mask=[INT RT_32], sa_flags=SA_RESTART}, NULL, 8)");
	action = (typeof(action)){ 0x10, 0xffffffff, 0x20, ~BIT(SIGHUP) };
	CHECK(rt_sigaction, (SIGUSR2, &action, &old, 8), "rt_sigaction(SIGUSR2, {sa_handler=0x10, sa_mask=~[HUP], sa_flags=SA_RESTORER|SA_ONSTACK|SA_RESTART|SA_INTERRUPT|SA_NODEFER|SA_RESETHAND|SA_SIGINFO|SA_NOCLDSTOP|SA_NOCLDWAIT|0x3fffff8, sa_restorer=0x20}, {sa_handler=SIG_IGN, sa_mask=[INT RT_32], sa_flags=SA_RESTART}, 8)");
	action = (typeof(action)){ -1, 0x100 };
	CHECK(rt_sigaction, (99, &action, &old, 4), "rt_sigaction(99, {sa_handler=SIG_ERR, sa_mask=[], sa_flags=0x100 /* SA_??? */}, %p, 4)", &old);
	CHECK(rt_sigaction, (0, UNMAPPED, NULL, 8), "rt_sigaction(0, 0x1000, NULL, 8)");

	CHECK(rt_sigprocmask, (SIG_SETMASK, &all, NULL, 8), "rt_sigprocmask(SIG_SETMASK, ~[], NULL, 8)");
	CHECK(rt_sigprocmask, (SIG_SETMASK, &set, &old_set, 8), "rt_sigprocmask(SIG_SETMASK, [USR1 USR2], ~[KILL STOP], 8)");
	CHECK(rt_sigprocmask, (9, &set, &old_set, 4), "rt_sigprocmask(0x9 /* SIG_??? */, %p, %p, 4)", &set, &old_set);
	CHECK(rt_sigprocmask, (SIG_BLOCK, UNMAPPED, NULL, 8), "rt_sigprocmask(SIG_BLOCK, 0x1000, NULL, 8)");
	CHECK(kill, (me, SIGUSR1), "kill(%d, SIGUSR1)", me);
	CHECK(kill, (me, 99), "kill(%d, 99)", me);
	CHECK(tkill, (me, 0), "tkill(%d, 0)", me);
	CHECK(tgkill, (me, me, 0), "tgkill(%d, %d, 0)", me, me);
	CHECK(rt_sigpending, (&old_set, 8), "rt_sigpending([USR1], 8)");
	CHECK(rt_sigpending, (&old_set, 4), "rt_sigpending([USR1], 4)");
	CHECK(rt_sigpending, (&old_set, 0), "rt_sigpending(%p, 0)", &old_set);
	CHECK(rt_sigtimedwait, (&set, &(siginfo_t){ 0 }, &time, 8), "rt_sigtimedwait([USR1 USR2], {si_signo=SIGUSR1, si_code=SI_USER, si_pid=%d, si_uid=%d}, {tv_sec=0, tv_nsec=5}, 8) = 10 (SIGUSR1)", me, getuid());
	CHECK(rt_sigtimedwait, (&set, UNMAPPED, &time, 8), "rt_sigtimedwait([USR1 USR2], 0x1000, {tv_sec=0, tv_nsec=5}, 8)");
	CHECK(rt_sigqueueinfo, (me, 0, &info), "rt_sigqueueinfo(%d, 0, {si_signo=SIGUSR1, si_code=SI_QUEUE, si_errno=ENOENT, si_pid=0, si_uid=0})", me);
	CHECK(rt_tgsigqueueinfo, (me, me, 0, UNMAPPED), "rt_tgsigqueueinfo(%d, %d, 0, 0x1000)", me, me);
	CHECK(pidfd_send_signal, (-1, SIGHUP, NULL, 15), "pidfd_send_signal(-1, SIGHUP, NULL, PIDFD_SIGNAL_THREAD|PIDFD_SIGNAL_THREAD_GROUP|PIDFD_SIGNAL_PROCESS_GROUP|0x8)");
	CHECK(signalfd, (-1, &set, 8), "signalfd(-1, [USR1 USR2], 8)");
	CHECK(signalfd4, (-1, &set, 8, O_CLOEXEC | O_NONBLOCK), "signalfd4(-1, [USR1 USR2], 8, SFD_CLOEXEC|SFD_NONBLOCK)");
	CHECK(signalfd4, (-1, NULL, 8, 1), "signalfd4(-1, NULL, 8, 0x1 /* SFD_??? */)");

	CHECK(sigaltstack, (&stack, &old_stack), "sigaltstack({ss_sp=%p, ss_flags=0, ss_size=65536}, {ss_sp=NULL, ss_flags=SS_DISABLE, ss_size=0})", memory);
	stack = (stack_t){ NULL, -1, 1 };
	CHECK(sigaltstack, (&stack, UNMAPPED), "sigaltstack({ss_sp=NULL, ss_flags=SS_ONSTACK|SS_DISABLE|SS_AUTODISARM|0x7ffffffc, ss_size=1}, 0x1000)");

	signal(SIGUSR1, mark_return);
	raise(SIGUSR1);
	CHECK(rt_sigsuspend, (&(long){ BIT(SIGHUP) }, 8), "rt_sigsuspend([HUP], 8) = ? ERESTARTNOHAND (To be restarted if no handler)");
	expect("rt_sigreturn({mask=[USR1 USR2]})");
	CHECK(rt_sigsuspend, (UNMAPPED, 8), "rt_sigsuspend(0x1000, 8)");
}
