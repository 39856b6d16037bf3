#include "check.h"
#include <poll.h>
#include <sys/epoll.h>

#define LEFT "left {tv_sec=%ld, tv_nsec=%ld})"

static unsigned long interrupt = 2;

static void polls(void)
{
	struct pollfd fds[] = { { 20, POLLIN }, { -1, POLLIN }, { 21, POLLOUT | 0x4000 } };
	long time[] = { 9, 1 }, none[] = { 0, 0 };

	CHECK(poll, (fds, 3, -1),
	      "poll([{fd=20, events=POLLIN}, {fd=-1}, {fd=21, events=POLLOUT|0x4000}], 3, -1) = 1 ([{fd=21, revents=POLLOUT}])");
	CHECK(poll, (fds, 1, 0), "poll([{fd=20, events=POLLIN}], 1, 0) = 0 (Timeout)");
	CHECK(poll, (NULL, 0, 0), "poll(NULL, 0, 0) = 0 (Timeout)");
	CHECK(poll, (UNMAPPED, 1, 0), "poll(0x1000, 1, 0)");
	fds[2].events = POLLOUT;
	CHECK(ppoll, (fds + 2, 1, time, &interrupt, 8),
	      "ppoll([{fd=21, events=POLLOUT}], 1, {tv_sec=9, tv_nsec=1}, [INT], 8) = 1 ([{fd=21, revents=POLLOUT}], " LEFT,
	      time[0], time[1]);
	CHECK(ppoll, (fds + 2, 1, NULL, NULL, 8),
	      "ppoll([{fd=21, events=POLLOUT}], 1, NULL, NULL, 8) = 1 ([{fd=21, revents=POLLOUT}])");
	CHECK(ppoll, (fds, 0, none, NULL, 0), "ppoll([], 0, {tv_sec=0, tv_nsec=0}, NULL, 0) = 0 (Timeout)");
	CHECK(ppoll, (NULL, 0, UNMAPPED, &interrupt, 4), "ppoll(NULL, 0, 0x1000, %p, 4)", &interrupt);
}

static void selects(void)
{
	unsigned long in = 1 << 20 | 1 << 30, out = 1 << 21, except = 3 << 20;
	long time[] = { 9, 1 }, none[] = { 0, 0 }, mask[] = { (long)&interrupt, 8 };

	CHECK(select, (22, &in, &out, &except, time),
	      "select(22, [20], [21], [20 21], {tv_sec=9, tv_usec=1}) = 1 (out [21], left {tv_sec=%ld, tv_usec=%ld})", time[0],
	      time[1]);
	CHECK(select, (22, &in, NULL, NULL, none), "select(22, [], NULL, NULL, {tv_sec=0, tv_usec=0}) = 0 (Timeout)");
	CHECK(select, (-1, &in, NULL, NULL, NULL), "select(-1, %p, NULL, NULL, NULL)", &in);
	CHECK(select, (1, UNMAPPED, NULL, NULL, UNMAPPED), "select(1, 0x1000, NULL, NULL, 0x1000)");
	RAW(write, 21, "x", 1), in = 1 << 20, time[0] = 9, time[1] = 1;
	CHECK(pselect6, (22, &in, &out, NULL, time, mask),
	      "pselect6(22, [20], [21], NULL, {tv_sec=9, tv_nsec=1}, {sigmask=[INT], sigsetsize=8}) = 2 (in [20], out [21], " LEFT,
	      time[0], time[1]);
	CHECK(pselect6, (21, &in, NULL, NULL, NULL, NULL), "pselect6(21, [20], NULL, NULL, NULL, NULL) = 1 (in [20])");
	CHECK(pselect6, (0, NULL, NULL, NULL, NULL, UNMAPPED), "pselect6(0, NULL, NULL, NULL, NULL, 0x1000)");
}

static void epolls(void)
{
	struct epoll_event event = { EPOLLIN | EPOLLET, { .u64 = 1L << 40 } }, ready[4];
	long none[] = { 0, 0 };
	int fd = CHECK(epoll_create1, (EPOLL_CLOEXEC), "epoll_create1(EPOLL_CLOEXEC)");

	CHECK(epoll_create1, (1), "epoll_create1(0x1 /* EPOLL_??? */)");
	CHECK(epoll_create, (-1), "epoll_create(-1)");
	CHECK(epoll_ctl, (fd, EPOLL_CTL_ADD, 20, &event),
	      "epoll_ctl(%d, EPOLL_CTL_ADD, 20, {events=EPOLLIN|EPOLLET, data=0x10000000000})", fd);
	CHECK(epoll_ctl, (fd, EPOLL_CTL_DEL, 21, &event), "epoll_ctl(%d, EPOLL_CTL_DEL, 21, %p)", fd, &event);
	CHECK(epoll_ctl, (fd, 9, 21, UNMAPPED), "epoll_ctl(%d, 0x9 /* EPOLL_CTL_??? */, 21, 0x1000)", fd);
	CHECK(epoll_wait, (fd, ready, 4, -1), "epoll_wait(%d, [{events=EPOLLIN, data=0x10000000000}], 4, -1)", fd);
	CHECK(epoll_wait, (-1, ready, 4, 0), "epoll_wait(-1, %p, 4, 0)", ready);
	CHECK(epoll_pwait, (fd, ready, 4, 0, &interrupt, 8), "epoll_pwait(%d, [], 4, 0, [INT], 8)", fd);
	CHECK(epoll_pwait, (-1, NULL, 4, 0, &interrupt, 8), "epoll_pwait(-1, NULL, 4, 0, %p, 8)", &interrupt);
	CHECK(epoll_pwait2, (fd, ready, 4, none, NULL, 8), "epoll_pwait2(%d, [], 4, {tv_sec=0, tv_nsec=0}, NULL, 8)", fd);
	CHECK(epoll_pwait2, (-1, NULL, 4, none, UNMAPPED, 8), "epoll_pwait2(-1, NULL, 4, %p, 0x1000, 8)", none);
}

int main(void)
{
	int ends[2];

	RAW(pipe2, ends, 0), RAW(dup3, ends[0], 20, 0), RAW(dup3, ends[1], 21, 0);
	polls();
	selects();
	epolls();
	return 0;
}
