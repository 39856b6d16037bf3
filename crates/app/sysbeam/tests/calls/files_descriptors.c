#include "check.h"
#include <signal.h>

#define RANGE "l_whence=SEEK_SET, l_start=1, l_len=2"

static void controls(int fd, int pipe_end)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = 1, .l_len = 2 };
	struct f_owner_ex owner = { F_OWNER_PID, getpid() };
	struct { uint32_t flags; uint16_t type, pad; } delegation = { 1, F_UNLCK, 0 };
	uint64_t hint = 2;

	CHECK(fcntl, (fd, F_DUPFD, 60), "fcntl(%d, F_DUPFD, 60)", fd);
	CHECK(fcntl, (fd, F_DUPFD_CLOEXEC, 60), "fcntl(%d, F_DUPFD_CLOEXEC, 60)", fd);
	CHECK(fcntl, (fd, 1027, 60), "fcntl(%d, F_DUPFD_QUERY, 60)", fd);
	CHECK(fcntl, (fd, F_GETFD), "fcntl(%d, F_GETFD) = 0", fd);
	CHECK(fcntl, (fd, F_SETFD, FD_CLOEXEC), "fcntl(%d, F_SETFD, FD_CLOEXEC)", fd);
	CHECK(fcntl, (fd, F_GETFD), "fcntl(%d, F_GETFD) = 0x1 (flags FD_CLOEXEC)", fd);
	CHECK(fcntl, (pipe_end, F_GETFL), "fcntl(%d, F_GETFL) = 0 (flags O_RDONLY)", pipe_end);
	CHECK(fcntl, (pipe_end, F_SETFL, O_NONBLOCK), "fcntl(%d, F_SETFL, O_RDONLY|O_NONBLOCK)", pipe_end);
	CHECK(fcntl, (pipe_end, F_GETFL), "fcntl(%d, F_GETFL) = 0x800 (flags O_RDONLY|O_NONBLOCK)", pipe_end);
	CHECK(fcntl, (-1, F_GETFL), "fcntl(-1, F_GETFL)");
	CHECK(fcntl, (fd, F_SETLK, &lock), "fcntl(%d, F_SETLK, {l_type=F_WRLCK, " RANGE "})", fd);
	CHECK(fcntl, (fd, F_OFD_SETLK, &lock), "fcntl(%d, F_OFD_SETLK, {l_type=F_WRLCK, " RANGE "})", fd);
	CHECK(fcntl, (fd, F_GETLK, &lock), "fcntl(%d, F_GETLK, {l_type=F_UNLCK, " RANGE ", l_pid=0})", fd);
	CHECK(fcntl, (-1, F_GETLK, &lock), "fcntl(-1, F_GETLK, %p)", &lock);
	CHECK(fcntl, (fd, F_SETLKW, NULL), "fcntl(%d, F_SETLKW, NULL)", fd);
	CHECK(fcntl, (fd, F_SETLKW, UNMAPPED), "fcntl(%d, F_SETLKW, 0x1000)", fd);
	CHECK(fcntl, (fd, F_SETOWN, owner.pid), "fcntl(%d, F_SETOWN, %d)", fd, owner.pid);
	CHECK(fcntl, (fd, F_GETOWN), "fcntl(%d, F_GETOWN)", fd);
	CHECK(fcntl, (fd, F_SETOWN_EX, &owner), "fcntl(%d, F_SETOWN_EX, {type=F_OWNER_PID, pid=%d})", fd, owner.pid);
	CHECK(fcntl, (fd, F_GETOWN_EX, &owner), "fcntl(%d, F_GETOWN_EX, {type=F_OWNER_PID, pid=%d})", fd, owner.pid);
	CHECK(fcntl, (fd, F_GETSIG), "fcntl(%d, F_GETSIG)", fd);
	CHECK(fcntl, (fd, F_SETSIG, SIGUSR1), "fcntl(%d, F_SETSIG, SIGUSR1)", fd);
	CHECK(fcntl, (fd, F_GETSIG), "fcntl(%d, F_GETSIG) = 10 (SIGUSR1)", fd);
	CHECK(fcntl, (fd, F_SETLEASE, F_UNLCK), "fcntl(%d, F_SETLEASE, F_UNLCK)", fd);
	CHECK(fcntl, (fd, F_GETLEASE), "fcntl(%d, F_GETLEASE) = 0x2 (F_UNLCK)", fd);
	CHECK(fcntl, (fd, F_NOTIFY, DN_ACCESS | 64), "fcntl(%d, F_NOTIFY, DN_ACCESS|0x40)", fd);
	CHECK(fcntl, (pipe_end, F_SETPIPE_SZ, 8192), "fcntl(%d, F_SETPIPE_SZ, 8192)", pipe_end);
	CHECK(fcntl, (pipe_end, F_GETPIPE_SZ), "fcntl(%d, F_GETPIPE_SZ)", pipe_end);
	CHECK(fcntl, (fd, F_GET_SEALS), "fcntl(%d, F_GET_SEALS)", fd);
	CHECK(fcntl, (fd, F_ADD_SEALS, F_SEAL_GROW), "fcntl(%d, F_ADD_SEALS, F_SEAL_GROW)", fd);
	CHECK(fcntl, (fd, F_GET_SEALS), "fcntl(%d, F_GET_SEALS) = 0x4 (seals F_SEAL_GROW)", fd);
	CHECK(fcntl, (fd, F_SET_RW_HINT, &hint), "fcntl(%d, F_SET_RW_HINT, [RWH_WRITE_LIFE_SHORT])", fd);
	CHECK(fcntl, (fd, F_GET_RW_HINT, &hint), "fcntl(%d, F_GET_RW_HINT, [RWH_WRITE_LIFE_SHORT])", fd);
	CHECK(fcntl, (fd, 1040, &delegation), "fcntl(%d, F_SETDELEG, {d_flags=0x1, d_type=F_UNLCK, __pad=0})", fd);
	CHECK(fcntl, (fd, 99, 17), "fcntl(%d, 0x63 /* F_??? */, 0x11)", fd);
}

int main(void)
{
	int ends[2];
	int fd = CHECK(memfd_create, ("name", MFD_ALLOW_SEALING), "memfd_create(\"name\", MFD_ALLOW_SEALING)");

	CHECK(pipe, (ends), "pipe([%d, %d])", ends[0], ends[1]);
	CHECK(pipe, (UNMAPPED), "pipe(0x1000)");
	controls(fd, ends[0]);
	CHECK(memfd_create, (NULL, MFD_HUGETLB | 21 << 26), "memfd_create(NULL, MFD_HUGETLB|21<<MFD_HUGE_SHIFT)");
	CHECK(memfd_create, (UNMAPPED, 256), "memfd_create(0x1000, 0x100 /* MFD_??? */)");
	CHECK(memfd_secret, (O_CLOEXEC | 1), "memfd_secret(O_CLOEXEC|0x1)");
	CHECK(flock, (fd, 6), "flock(%d, LOCK_EX|LOCK_NB)", fd);
	CHECK(flock, (fd, 256), "flock(%d, 0x100 /* LOCK_??? */)", fd);
	CHECK(dup, (fd), "dup(%d)", fd);
	CHECK(dup2, (fd, 70), "dup2(%d, 70)", fd);
	CHECK(dup3, (fd, 71, O_CLOEXEC), "dup3(%d, 71, O_CLOEXEC)", fd);
	CHECK(dup3, (fd, 71, 4), "dup3(%d, 71, 0x4 /* O_??? */)", fd);
	CHECK(close, (70), "close(70)");
	CHECK(close, (-1), "close(-1)");
	CHECK(close_range, (71, -1, 4), "close_range(71, 4294967295, CLOSE_RANGE_CLOEXEC)");
	CHECK(close_range, (71, 72, 1), "close_range(71, 72, 0x1 /* CLOSE_RANGE_??? */)");
	CHECK(eventfd, (5), "eventfd(5)");
	CHECK(eventfd2, (-1, O_CLOEXEC | O_NONBLOCK | 1), "eventfd2(4294967295, EFD_SEMAPHORE|EFD_CLOEXEC|EFD_NONBLOCK)");
	CHECK(eventfd2, (0, 2), "eventfd2(0, 0x2 /* EFD_??? */)");

	fd = CHECK(inotify_init, (), "inotify_init()");
	CHECK(inotify_init1, (O_CLOEXEC | O_NONBLOCK), "inotify_init1(IN_NONBLOCK|IN_CLOEXEC)");
	CHECK(inotify_add_watch, (fd, ".", 0x1000102), "inotify_add_watch(%d, \".\", IN_MODIFY|IN_CREATE|IN_ONLYDIR)", fd);
	CHECK(inotify_add_watch, (fd, NULL, 0x1000), "inotify_add_watch(%d, NULL, 0x1000 /* IN_??? */)", fd);
	CHECK(inotify_rm_watch, (fd, 1), "inotify_rm_watch(%d, 1)", fd);
	fd = CHECK(fanotify_init, (0x201, O_RDONLY), "fanotify_init(FAN_CLASS_NOTIF|FAN_CLOEXEC|FAN_REPORT_FID, O_RDONLY)");
	CHECK(fanotify_init, (13, O_RDWR), "fanotify_init(0xc /* FAN_CLASS_??? */|FAN_CLOEXEC, O_RDWR)");
	CHECK(fanotify_mark, (fd, 1, 3, AT_FDCWD, "."),
	      "fanotify_mark(%d, FAN_MARK_ADD, FAN_ACCESS|FAN_MODIFY, AT_FDCWD, \".\")", fd);
	CHECK(fanotify_mark, (-1, 0x39, 1L << 50, -1, NULL),
	      "fanotify_mark(-1, FAN_MARK_ADD|FAN_MARK_ONLYDIR|FAN_MARK_MOUNT|FAN_MARK_IGNORED_MASK, "
	      "0x4000000000000 /* FAN_??? */, FAN_NOFD, NULL)");
	return 0;
}
