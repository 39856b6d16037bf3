/* The 32-bit layouts, the calls that only i386 has, and its two multiplexers. */
#include "check.h"
#include <sched.h>
#include <signal.h>
#include <sys/ipc.h>
#include <sys/wait.h>

#define BIT(signal) (1UL << ((signal) - 1))
#define WORDS(...) ((long[]){ __VA_ARGS__ })

static long buffer[128];

static void mark_return(int signal)
{
	syscall(MARK);
}

static void signals(void)
{
	long set[2] = { BIT(SIGUSR1), 1 }, old[5];

	CHECK(signal, (SIGUSR2, SIG_IGN), "signal(SIGUSR2, SIG_IGN) = 0 (SIG_DFL)");
	CHECK(signal, (SIGUSR2, 0x10), "signal(SIGUSR2, 0x10) = 0x1 (SIG_IGN)");
	CHECK(sigaction, (SIGUSR2, WORDS(1, 2, SA_RESTART, 0), old), "sigaction(SIGUSR2, {sa_handler=SIG_IGN, sa_mask=[INT], sa_flags=SA_RESTART}, {sa_handler=0x10, sa_mask=[], sa_flags=SA_NODEFER|SA_RESETHAND})");
	CHECK(rt_sigaction, (SIGUSR2, WORDS(0, 0x4000000, 8, 1, 1), NULL, 8), "rt_sigaction(SIGUSR2, {sa_handler=SIG_DFL, sa_mask=[HUP RT_1], sa_flags=SA_RESTORER, sa_restorer=0x8}, NULL, 8)");
	CHECK(sigprocmask, (SIG_SETMASK, set, NULL), "sigprocmask(SIG_SETMASK, [USR1], NULL)");
	CHECK(sgetmask, (), ret < 0 ? "sgetmask()" : "sgetmask() = 0x200 (mask [USR1])");
	raise(SIGUSR1);
	CHECK(sigpending, (old), "sigpending([USR1])");
	CHECK(rt_sigtimedwait_time64, (set, buffer, WORDS(1, 0, 2, 0), 8), "rt_sigtimedwait_time64([USR1 RT_1], {si_signo=SIGUSR1, si_code=SI_TKILL, si_pid=%d, si_uid=%d}, {tv_sec=1, tv_nsec=2}, 8) = 10 (SIGUSR1)", getpid(), getuid());
	RAW(rt_sigprocmask, SIG_SETMASK, set, NULL, 8);
	for (int has_info = 0; has_info < 2; has_info++) {
		sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = mark_return, .sa_flags = has_info * SA_SIGINFO }, NULL);
		raise(SIGUSR1);
		CHECK(sigsuspend, (0, 0, 1), "sigsuspend([HUP]) = ? ERESTARTNOHAND (To be restarted if no handler)");
		expect("%ssigreturn({mask=[USR1 RT_1]})", has_info ? "rt_" : "");
	}
}

static void multiplexers(void)
{
	int pair[2], id;
	unsigned long address;

	CHECK(socketcall, (1, WORDS(1, 1, 0)), "socket(AF_UNIX, SOCK_STREAM, 0)");
	CHECK(socketcall, (8, WORDS(1, 2, 0, (long)pair)), "socketpair(AF_UNIX, SOCK_DGRAM, 0, [%d, %d])", pair[0], pair[1]);
	CHECK(socketcall, (9, WORDS(pair[0], (long)"hi", 2, 0x40)), "send(%d, \"hi\", 2, MSG_DONTWAIT)", pair[0]);
	CHECK(socketcall, (10, WORDS(pair[1], (long)buffer, 9, 0)), "recv(%d, \"hi\", 9, 0)", pair[1]);
	CHECK(socketcall, (4, at_page_end(WORDS(-1, 5), 8)), "listen(-1, 5)");
	CHECK(socketcall, (5, WORDS(-1, 0, 0)), "accept(-1, NULL, NULL)");
	CHECK(socketcall, (1, UNMAPPED), "socketcall(SYS_SOCKET, 0x1000)");
	CHECK(socketcall, (99, NULL), "socketcall(99, NULL)");

	enter_namespaces(CLONE_NEWIPC);
	id = CHECK(ipc, (23, 0, 4096, 0600), "shmget(IPC_PRIVATE, 4096, 0600)");
	CHECK(ipc, (21, id, 0, &address, NULL), "shmat(%d, NULL, 0) = %#lx", id, address);
	CHECK(ipc, (24, id, 256 | IPC_STAT, 0, buffer), "shmctl(%d, IPC_64|IPC_STAT, {shm_perm={uid=0, gid=0, mode=0600, key=0, cuid=0, cgid=0}, shm_segsz=4096, shm_cpid=%d, shm_lpid=%d, shm_nattch=1, <*>})", id, getpid(), getpid());
	CHECK(ipc, (22, 0, 0, 0, address), "shmdt(%#lx)", address);
	id = CHECK(ipc, (2, 0, 1, 0600), "semget(IPC_PRIVATE, 1, 0600)");
	CHECK(ipc, (1, id, 1, 0, WORDS(1 << 16, 0)), "semop(%d, [{sem_num=0, sem_op=1, sem_flg=0}], 1)", id);
	CHECK(ipc, (4, id, 1, 0, WORDS(1 << 16, 0), WORDS(1, 2)), "semtimedop(%d, [{sem_num=0, sem_op=1, sem_flg=0}], 1, {tv_sec=1, tv_nsec=2})", id);
	CHECK(ipc, (3, id, 0, 256 | 16, WORDS(5)), "semctl(%d, 0, IPC_64|SETVAL, [0x5])", id);
	CHECK(ipc, (3, id, 0, 256 | IPC_STAT, WORDS((long)buffer)), "semctl(%d, 0, IPC_64|IPC_STAT, {sem_perm={uid=0, gid=0, mode=0600, key=0, cuid=0, cgid=0}, sem_otime=<*>, sem_nsems=1})", id);
	CHECK(semctl, (id, 0, IPC_STAT, buffer), "semctl(%d, 0, IPC_STAT, {sem_perm={uid=0, gid=0, mode=0600, key=0, cuid=0, cgid=0}, sem_otime=<*>, sem_nsems=1})", id);
	id = CHECK(ipc, (13, 0, 0600), "msgget(IPC_PRIVATE, 0600)");
	CHECK(ipc, (11, id, 1, 0, WORDS(3, 'a')), "msgsnd(%d, {mtype=3, mtext=\"a\"}, 1, 0)", id);
	CHECK(ipc, (14, id, 256 | IPC_STAT, 0, buffer), "msgctl(%d, IPC_64|IPC_STAT, {msg_perm={<*>}, msg_stime=<*>, msg_qnum=1, msg_qbytes=16384, msg_lspid=%d, msg_lrpid=0})", id, getpid());
	CHECK(ipc, (12, id, 1, 0, WORDS((long)buffer, 3)), "msgrcv(%d, {mtype=3, mtext=\"a\"}, 1, 3, 0)", id);
	CHECK(ipc, (99, 1, 2, 3, 4, 5), "ipc(99, 0x1, 0x2, 0x3, 0x4, 0x5)");
}

int main(void)
{
	int status, child = fork() ?: (_exit(3), 0);
	uint16_t ids[3];

	CHECK(waitpid, (child, &status, 0), "waitpid(%d, [{WIFEXITED(s) && WEXITSTATUS(s) == 3}], 0)", child);
	CHECK(clone, (CLONE_THREAD | CLONE_SETTLS | CLONE_CHILD_SETTID, 0, 0, UNMAPPED, 4),
	      "clone(child_stack=NULL, flags=CLONE_THREAD|CLONE_SETTLS|CLONE_CHILD_SETTID, tls=0x1000, child_tidptr=0x4)");
	CHECK(set_thread_area, (WORDS(-1, 0x1000, 1, 0x51)), "set_thread_area({entry_number=-1, base_addr=0x001000, limit=0x000001, <*>, useable=1}) = 0 (entry_number=13)");
	CHECK(get_thread_area, (WORDS(13, 0, 0, 0)), "get_thread_area({entry_number=13, base_addr=0x001000, limit=0x000001, <*>, useable=1})");
	CHECK(setresuid, (0xffff, 0x1ffff, -1), "setresuid(-1, -1, -1)");
	CHECK(getresgid, (ids, ids + 1, ids + 2), "getresgid([%u], [%u], [%u])", ids[0], ids[1], ids[2]);
	CHECK(setreuid32, (-1, -1), "setreuid32(-1, -1)");
	CHECK(getuid32, (), "getuid32()");
	CHECK(setgroups, (2, WORDS(0x20001)), "setgroups(2, [1, 2])");
	CHECK(setrlimit, (99, WORDS(-1, 2048)), "setrlimit(0x63 /* RLIMIT_??? */, {rlim_cur=RLIM_INFINITY, rlim_max=2*1024})");
	CHECK(ugetrlimit, (4, buffer), "ugetrlimit(RLIMIT_CORE, {rlim_cur=<*>, rlim_max=<*>})");
	CHECK(nice, (1), "nice(1)");
	CHECK(nanosleep, (WORDS(0, 2), NULL), "nanosleep({tv_sec=0, tv_nsec=2}, NULL)");
	CHECK(clock_nanosleep_time64, (1, 0, WORDS(0, 0, 2, 0), NULL), "clock_nanosleep_time64(CLOCK_MONOTONIC, 0, {tv_sec=0, tv_nsec=2}, NULL)");
	CHECK(clock_gettime64, (1, buffer), "clock_gettime64(CLOCK_MONOTONIC, {tv_sec=%ld, tv_nsec=%ld})", buffer[0], buffer[2]);
	CHECK(futex_time64, (NULL, 0, 1, WORDS(0, 1, 2, 0)), "futex_time64(NULL, FUTEX_WAIT, 1, {tv_sec=4294967296, tv_nsec=2})");
	CHECK(sysinfo, (buffer), "sysinfo({uptime=%lu, <*>, mem_unit=%lu})", buffer[0], buffer[13]);
	CHECK(olduname, (buffer), "olduname(%p)", buffer);
	CHECK(oldolduname, (buffer), "oldolduname(%p)", buffer);
	CHECK(stty, (1, 2), "stty(0x1, 0x2)");
	CHECK(ftime, (), "ftime()");
	signals();
	multiplexers();
}
