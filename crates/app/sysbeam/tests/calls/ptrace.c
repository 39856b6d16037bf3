/* Debugging a child. */
#include "check.h"
#include <signal.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define STOP(kind) "{op=PTRACE_SYSCALL_INFO_" kind ", arch=AUDIT_ARCH_X86_64, instruction_pointer=0x<*>, stack_pointer=0x<*>"

int main(void)
{
	static long out[128], word = 0x1234;
	struct iovec vector = { out, sizeof(out) };
	int status, child;

	sigprocmask(SIG_SETMASK, &(sigset_t){ { 1 << (SIGCHLD - 1) } }, NULL);
	if (!(child = fork())) {
		RAW(ptrace, 0);
		kill(getpid(), SIGSTOP);
		RAW(close, 99);
		execl("/bin/true", "true", NULL);
	}
	waitpid(child, NULL, 0);
	CHECK(ptrace, (0x4200, child, 0, 0x11), "ptrace(PTRACE_SETOPTIONS, %d, NULL, PTRACE_O_TRACESYSGOOD|PTRACE_O_TRACEEXEC)", child);
	CHECK(ptrace, (2, child, &word, out), "ptrace(PTRACE_PEEKDATA, %d, %p, [0x1234])", child, &word);
	CHECK(ptrace, (5, child, UNMAPPED, 0), "ptrace(PTRACE_POKEDATA, %d, 0x1000, NULL)", child);
	CHECK(ptrace, (3, child, 80, out), "ptrace(PTRACE_PEEKUSER, %d, 8*RAX, [NULL])", child);
	CHECK(ptrace, (3, -7, 168, NULL), "ptrace(PTRACE_PEEKUSER, -7, 8*SS+8, NULL)");
	CHECK(ptrace, (12, child, 0, out), "ptrace(PTRACE_GETREGS, %d, {r15=<*>, orig_rax=0x3e, <*>, gs=0})", child);
	CHECK(ptrace, (14, child, 0, out), "ptrace(PTRACE_GETFPREGS, %d, {cwd=0x37f, <*>, ...], padding=[<*>]})", child);
	CHECK(ptrace, (0x4204, child, 1, &vector), "ptrace(PTRACE_GETREGSET, %d, NT_PRSTATUS, {iov_base={r15=<*>, gs=0}, iov_len=1024 => 216})", child);
	vector.iov_len = 8;
	CHECK(ptrace, (0x4205, child, 1, &vector), "ptrace(PTRACE_SETREGSET, %d, NT_PRSTATUS, {iov_base={r15=%#lx}, iov_len=8})", child, out[0]);
	CHECK(ptrace, (0x4201, child, 0, out), "ptrace(PTRACE_GETEVENTMSG, %d, NULL, [0])", child);
	CHECK(ptrace, (0x4202, child, 0, out), "ptrace(PTRACE_GETSIGINFO, %d, NULL, {si_signo=SIGSTOP, si_code=SI_USER, si_pid=%d, si_uid=%d})", child, child, getuid());
	CHECK(ptrace, (0x420a, child, 8, out), "ptrace(PTRACE_GETSIGMASK, %d, 8, [CHLD])", child);
	CHECK(ptrace, (0x4209, child, ((long[]){ 0, 1L << 32 }), out), "ptrace(PTRACE_PEEKSIGINFO, %d, {off=0, flags=0, nr=1}, [])", child);
	CHECK(ptrace, (0x420e, child, 88, out), "ptrace(PTRACE_GET_SYSCALL_INFO, %d, 88, " STOP("NONE") "})", child);
	CHECK(ptrace, (24, child), "ptrace(PTRACE_SYSCALL, %d, NULL, 0)", child);
	CHECK(wait4, (child, &status), "wait4(%d, [{WIFSTOPPED(s) && WSTOPSIG(s) == SIGTRAP | 0x80}], 0, NULL)", child);
	CHECK(ptrace, (0x420e, child, 88, out), "ptrace(PTRACE_GET_SYSCALL_INFO, %d, 88, " STOP("ENTRY") ", entry={nr=__NR_close, args=[0x63, 0, 0, 0, 0, 0]}})", child);
	RAW(ptrace, 24, child);
	waitpid(child, NULL, 0);
	CHECK(ptrace, (0x420e, child, 88, out), "ptrace(PTRACE_GET_SYSCALL_INFO, %d, 88, " STOP("EXIT") ", exit={rval=-EBADF, is_error=1}})", child);
	CHECK(ptrace, (7, child), "ptrace(PTRACE_CONT, %d, NULL, 0)", child);
	CHECK(wait4, (child, &status), "wait4(%d, [{WIFSTOPPED(s) && WSTOPSIG(s) == SIGTRAP}|PTRACE_EVENT_EXEC<<16], 0, NULL)", child);
	CHECK(ptrace, (17, child, 0, SIGKILL), "ptrace(PTRACE_DETACH, %d, NULL, SIGKILL)", child);
	waitpid(child, NULL, 0);
	CHECK(ptrace, (16, -7, 1, 2), "ptrace(PTRACE_ATTACH, -7)");
	CHECK(ptrace, (0x4204, -7, 2, UNMAPPED), "ptrace(PTRACE_GETREGSET, -7, NT_FPREGSET, 0x1000)");
	CHECK(ptrace, (99, -7, 8, NULL), "ptrace(0x63 /* PTRACE_??? */, -7, 0x8, NULL)");
}
