/*
 * holders SCENE: "held" leaves a process or thread blocked on each kind of thing that another holds,
 * until it is killed. "network" makes TCP calls that end, and "all" waits in epoll too. Tasks are named for their parts.
 */
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "asleep.h"

static char bytes[1 << 16];

static void become(const char *name)
{
	prctl(PR_SET_NAME, name);
}

/* Runs the statements in a child, which then stays. The parent goes on once `prepare` is done. */
#define CHILD(name, prepare, block)                                                             \
	({                                                                                      \
		int done = eventfd(0, 0);                                                       \
		pid_t child = fork();                                                           \
		if (!child) {                                                                   \
			become(name), prctl(PR_SET_PDEATHSIG, SIGKILL);                         \
			prepare;                                                                \
			eventfd_write(done, 1);                                                 \
			block;                                                                  \
			for (;;)                                                                \
				pause();                                                        \
		}                                                                               \
		eventfd_read(done, &(eventfd_t){ 0 }), close(done);                             \
		child;                                                                          \
	})

static void *replace(void *number)
{
	int ends[2], call = open("/proc/self/syscall", O_RDONLY);
	char now[2];

	pipe(ends);
	while (pread(call, now, 2, 0) != 2 || memcmp(now, "0 ", 2))
		usleep(1000);
	dup2(ends[0], (long)number);
	for (;;)
		pause();
}

/* An eventfd, whose number becomes a pipe's once the caller sleeps in a read. */
static int about_to_be_replaced(void)
{
	long number = eventfd(0, 0);

	become("replacer");
	pthread_create(&(pthread_t){ 0 }, NULL, replace, (void *)number);
	return number;
}

/* Fills a socket other than the one that the sender is connected to. */
static void send_past_the_peer(void)
{
	int ends[2], full = socket(AF_UNIX, SOCK_DGRAM, 0);
	struct sockaddr name = { AF_UNIX };
	socklen_t size = sizeof(name);

	socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
	bind(full, &name, sizeof(name.sa_family));
	getsockname(full, &name, &size);
	while (sendto(ends[0], "x", 1, 0, &name, size) > 0)
		;
}

static struct sockaddr_in address;

static int listener(int backlog)
{
	int server = socket(AF_INET, SOCK_STREAM, 0);

	address = (struct sockaddr_in){ AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	setsockopt(server, SOL_SOCKET, SO_RCVBUF, &(int){ 4096 }, sizeof(int));
	if (bind(server, (void *)&address, sizeof(address)) || (backlog >= 0 && listen(server, backlog)))
		exit(1);
	getsockname(server, (void *)&address, &(socklen_t){ sizeof(address) });
	return server;
}

static int client(int flags)
{
	int it = socket(AF_INET, SOCK_STREAM | flags, 0);

	connect(it, (void *)&address, sizeof(address));
	return it;
}

static int connection(int *far)
{
	int server = listener(1), near = client(0);

	*far = accept(server, NULL, NULL);
	return near;
}

static struct tcp_info info_of(int socket)
{
	struct tcp_info info;

	usleep(10000);
	getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) });
	return info;
}

/* Until the kernel has had to probe the peer's window. */
static int with_full_window(void)
{
	int far, near = connection(&far);

	do
		while (send(near, bytes, sizeof(bytes), MSG_DONTWAIT) > 0)
			;
	while (!info_of(near).tcpi_backoff || info_of(near).tcpi_unacked);
	return near;
}

static int with_lost_data(void)
{
	struct sock_fprog drop_all = { 1, &(struct sock_filter)BPF_STMT(BPF_RET, 0) };
	int far, near = connection(&far);

	if (setsockopt(far, SOL_SOCKET, SO_ATTACH_FILTER, &drop_all, sizeof(drop_all)))
		exit(1);
	write(near, "x", 1);
	while (!info_of(near).tcpi_retransmits)
		;
	return near;
}

/* The listener's queue is full, so it ignores further connects. */
static void crowd_a_listener(void)
{
	int server = listener(0);

	client(0);
	poll(&(struct pollfd){ server, POLLIN }, 1, -1);
}

static pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER, inheriting;

static void *lock(void *mutex)
{
	become(mutex == &plain ? "on-mutex" : "on-pi-mutex");
	pthread_mutex_lock(mutex);
	return NULL;
}

static void lock_twice(void)
{
	pthread_mutexattr_t kind;
	pthread_t thread;

	pthread_mutexattr_init(&kind);
	pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&inheriting, &kind);
	pthread_mutex_lock(&plain), pthread_mutex_lock(&inheriting);
	pthread_create(&thread, NULL, lock, &plain), pthread_create(&thread, NULL, lock, &inheriting);
}

static void lock_byte(const char *path, int command, int byte)
{
	fcntl(open(path, O_RDWR), command, &(struct flock){ F_WRLCK, SEEK_SET, byte, 1 });
}

static void held(void)
{
	char path[32];
	int ends[2], fd;
	pid_t awaited;

	CHILD("mutex-owner", lock_twice(), );
	/* Only the word and a thread's id are as in a mutex. */
	CHILD("on-futex", , syscall(SYS_futex, (int[5]){ 2, 0, getpid() }, FUTEX_WAIT_PRIVATE, 2, NULL));

	sprintf(path, "/proc/self/fd/%d", fileno(tmpfile()));
	CHILD("byte-1-owner", lock_byte(path, F_SETLK, 1), );
	CHILD("byte-2-owner", lock_byte(path, F_SETLK, 2), );
	CHILD("byte-3-owner", lock_byte(path, F_OFD_SETLK, 3), );
	CHILD("flock-owner", flock(open(path, O_RDWR), LOCK_EX), );
	CHILD("on-byte-2", , lock_byte(path, F_SETLKW, 2));
	CHILD("on-byte-3", , lock_byte(path, F_OFD_SETLKW, 3));
	CHILD("on-flock", , flock(open(path, O_RDWR), LOCK_EX));

	pipe(ends);
	CHILD("pipe-writer", , );
	close(ends[1]);
	CHILD("pipe-reader", , );
	CHILD("on-pipe", , read(ends[0], bytes, 1));

	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	CHILD("socket-peer", , );
	close(ends[1]);
	CHILD("on-socket", , recv(ends[0], bytes, 1, 0));

	CHILD("on-pipe-reused", fd = about_to_be_replaced(), become("on-pipe-reused"); read(fd, bytes, 8));
	CHILD("on-other-peer", , send_past_the_peer());

	CHILD("on-child", CHILD("other-child", , ); awaited = CHILD("child", , ), waitpid(awaited, NULL, 0));

	CHILD("on-window", , fd = with_full_window(); for (;;) write(fd, bytes, sizeof(bytes)));
	CHILD("on-loss", , recv(with_lost_data(), bytes, 1, 0));
	CHILD("on-connect", crowd_a_listener(), client(0));
	CHILD("on-quiet", , recv(connection(&fd), bytes, 1, 0));
	pause();
}

static void ask_how_it_ended(const char *name, int timeout)
{
	int it = client(SOCK_NONBLOCK), error;

	poll(&(struct pollfd){ it, POLLOUT }, 1, timeout);
	become(name);
	getsockopt(it, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) });
	become("holders");
}

static void receive_briefly(const char *name, int socket)
{
	setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 0, 20000 }, sizeof(struct timeval));
	become(name);
	recv(socket, bytes, 1, 0);
	become("holders");
}

static void send_all(const char *name, int socket)
{
	become(name);
	while (send(socket, bytes, sizeof(bytes), MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
		;
	become("holders");
}

static void network(void)
{
	int far, near, ends[2];

	listener(-1), ask_how_it_ended("refused", -1);
	listener(1), ask_how_it_ended("accepted", -1);
	crowd_a_listener(), ask_how_it_ended("unanswered", 0);

	near = connection(&far);
	receive_briefly("quiet", near);
	setsockopt(far, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger));
	close(far);
	poll(&(struct pollfd){ near, POLLIN }, 1, -1);
	receive_briefly("reset", near);

	near = connection(&far);
	close(far);
	write(near, "x", 1);
	poll(&(struct pollfd){ near, 0 }, 1, -1);
	send_all("abandoned", near);
	near = connection(&far);
	shutdown(near, SHUT_WR);
	send_all("shut-down", near);

	receive_briefly("lossy", with_lost_data());
	send_all("full", with_full_window());
	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	send_all("local", ends[0]);
}

/* Descriptor 70 becomes ready among idle ones. Then 71 does, which shares its `data` with 72. */
static void ready(void)
{
	int epoll = epoll_create1(0);
	struct epoll_event event;

	for (int fd = 50; fd < 90; fd++) {
		int it = eventfd(0, 0);

		dup2(it, fd), close(it);
		epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN | EPOLLET, { .u64 = fd == 72 ? 7100 : fd * 100 } });
	}
	for (int fd = 70; fd < 72; fd++) {
		if (!fork()) {
			wait_until_asleep(getppid());
			_exit(eventfd_write(fd, 1));
		}
		become(fd == 70 ? "one-ready" : "ambiguous");
		epoll_pwait(epoll, &event, 1, -1, NULL);
		become("holders");
		wait(NULL);
	}
}

int main(int argc, char **argv)
{
	if (!strcmp(argv[1], "held"))
		held();
	network();
	if (!strcmp(argv[1], "all"))
		ready();
	return 0;
}
