/*
 * Makes the calls of a script, which e2e/strace/generated writes. None reaches the kernel: a seccomp
 * filter hands every call of the first thread to the second, which answers with the script's result.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* As in memory.rs: every second page from ARENA on is readable. */
enum { ARENA = 0x10000000, PAGE = 4096, SLOTS = 64, FIRST_NETLINK = 100, LISTENER = 900, MARK = 999 };

/* Patches follow it: those for before the call, and then those that stand for the kernel's writes. */
struct call { uint64_t number, arguments[6], result, before, after; };
struct patch { uint64_t address, size; char bytes[]; };

static const struct call *_Atomic current;
static const struct patch *_Atomic next;
static _Atomic int listener = -1;

static void apply(uint64_t count, int clears)
{
	for (; count; count--, next = (void *)(next->bytes + (next->size + 7) / 8 * 8)) {
		if (clears)
			memset((void *)(next->address / PAGE * PAGE), 0, PAGE);
		memcpy((void *)next->address, next->bytes, next->size);
	}
}

static void *answer(void *end)
{
	while (listener < 0)
		sched_yield();
	if (dup2(listener, LISTENER) < 0 || close(listener))
		err(1, "dup2");
	for (;;) {
		struct seccomp_notif asked = { 0 };

		if (ioctl(LISTENER, SECCOMP_IOCTL_NOTIF_RECV, &asked))
			err(1, "receiving a call");
		if (current == end)
			_exit(0);
		if (current)
			apply(current->after, 0);
		struct seccomp_notif_resp answer = { .id = asked.id, .val = current ? current->result : 0 };

		/* BPF sees only the entries of calls that go on. Without a descriptor, this one reaches no driver. */
		if (asked.data.nr == SYS_ioctl && (int)asked.data.args[0] == -1 && answer.val == -EBADF)
			answer = (struct seccomp_notif_resp){ .id = asked.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };
		if (ioctl(LISTENER, SECCOMP_IOCTL_NOTIF_SEND, &answer))
			err(1, "answering a call");
	}
}

/* Descriptors 0 to 4 have the same names in every run. A tracer finds only a bound socket's protocol. */
static void open_descriptors(void)
{
	const int protocols[] = { NETLINK_ROUTE, NETLINK_SOCK_DIAG, NETLINK_XFRM, NETLINK_AUDIT, NETLINK_NETFILTER,
				  NETLINK_KOBJECT_UEVENT, NETLINK_GENERIC, NETLINK_USERSOCK };

	closefrom(3);
	for (size_t i = 0; i < sizeof(protocols) / sizeof(*protocols); i++) {
		struct sockaddr_nl any = { AF_NETLINK };
		int fd = socket(AF_NETLINK, SOCK_RAW, protocols[i]);

		if (fd >= 0 && !bind(fd, (void *)&any, sizeof(any)))
			dup2(fd, FIRST_NETLINK + protocols[i]);
		close(fd);
	}
	open("/dev/null", O_RDONLY);
	open("/", O_RDONLY);
	dup2(3, 0);
	dup2(3, 1);
}

int main(int argc, char **argv)
{
	struct sock_filter all = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
	int file = argc == 2 ? open(argv[1], O_RDONLY) : -1;
	struct stat status;
	pthread_t thread;

	if (fstat(file, &status))
		err(1, "the script");
	char *script = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0), *end = script + status.st_size;

	for (long slot = 0; slot < SLOTS; slot++)
		if (mmap((void *)(ARENA + slot * 2 * PAGE), PAGE, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_POPULATE, -1, 0) == MAP_FAILED)
			err(1, "the arena");
	open_descriptors();
	if (script == MAP_FAILED || pthread_create(&thread, NULL, answer, end) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		err(1, "setting up");
	listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
			   &(struct sock_fprog){ 1, &all });
	if (listener < 0)
		err(1, "seccomp");
	syscall(MARK);
	for (current = (void *)script; current != (void *)end; current = (void *)next) {
		const uint64_t *a = current->arguments;

		next = (void *)(current + 1);
		apply(current->before, 1);
		syscall(current->number, a[0], a[1], a[2], a[3], a[4], a[5]);
	}
	syscall(MARK);
}
