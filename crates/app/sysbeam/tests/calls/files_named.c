// options: -y
#include "check.h"
#include <poll.h>
#include <sys/epoll.h>

#define NUL "</dev/null>"

int main(void)
{
	struct pollfd polled = { 20, POLLIN };
	unsigned long set[2] = { 1 << 20, 1 << 6 };
	uint64_t block[8] = { [2] = 2 | 20L << 32 }, *blocks = block;

	RAW(chdir, "/dev"), RAW(dup3, open("null", O_RDWR), 20, 0);
	CHECK(fcntl, (20, F_DUPFD, 70), "fcntl(20" NUL ", F_DUPFD, 70) = 70" NUL);
	CHECK(fcntl, (20, F_SETFD, 1), "fcntl(20" NUL ", F_SETFD, FD_CLOEXEC) = 0");
	CHECK(fcntl, (20, 1027, 70), "fcntl(20" NUL ", F_DUPFD_QUERY, 70" NUL ")");
	CHECK(dup2, (20, 70), "dup2(20" NUL ", 70" NUL ") = 70" NUL);
	CHECK(poll, (&polled, 1, 0), "poll([{fd=20" NUL ", events=POLLIN}], 1, 0) = 1 ([{fd=20, revents=POLLIN}])");
	CHECK(select, (71, set, NULL, NULL, NULL), "select(71, [20" NUL " 70" NUL "], NULL, NULL, NULL) = 2 (in [20 70])");
	CHECK(mmap, (NULL, 0, PROT_READ, MAP_SHARED, 20, 0), "mmap(NULL, 0, PROT_READ, MAP_SHARED, 20" NUL ", 0)");
	CHECK(renameat, (AT_FDCWD, "", 20, "x"), "renameat(AT_FDCWD</dev>, \"\", 20" NUL ", \"x\")");
	CHECK(fanotify_mark, (20, 1, 1, AT_FDCWD, "/"), "fanotify_mark(20" NUL ", FAN_MARK_ADD, FAN_ACCESS, AT_FDCWD</dev>, \"/\")");
	CHECK(io_submit, (0, 1, &blocks), "io_submit(NULL, 1, [{aio_data=0, aio_lio_opcode=IOCB_CMD_FSYNC, aio_fildes=20" NUL "}])");
	CHECK(close_range, (70, 70, 0), "close_range(70, 70, 0)");
	CHECK(eventfd2, (0, 0), "eventfd2(0, 0) = %ld<anon_inode:[eventfd]>", ret);
	CHECK(memfd_create, ("x", 0), "memfd_create(\"x\", 0) = %ld</memfd:x>(deleted)", ret);
	return 0;
}
