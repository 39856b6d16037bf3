#include "check.h"
#include <poll.h>
#include <sys/stat.h>
#include <sys/uio.h>

#define FILE_STATUS "{st_mode=S_IFREG|0600, st_size=3, ...}"
#define NULL_STATUS "{st_mode=S_IFCHR|0666, st_rdev=makedev(0x1, 0x3), ...}"

static uint32_t buffer[256];

static void status(int fd)
{
	CHECK(stat64, ("/dev/null", buffer), "stat64(\"/dev/null\", " NULL_STATUS ")");
	CHECK(lstat64, ("/dev/null", buffer), "lstat64(\"/dev/null\", " NULL_STATUS ")");
	CHECK(fstat64, (fd, buffer), "fstat64(%d, " FILE_STATUS ")", fd);
	CHECK(fstatat64, (fd, "", buffer, AT_EMPTY_PATH), "fstatat64(%d, \"\", " FILE_STATUS ", AT_EMPTY_PATH)", fd);
	CHECK(stat, ("/dev/null", buffer), "stat(\"/dev/null\", " NULL_STATUS ")");
	CHECK(fstat, (fd, buffer), "fstat(%d, " FILE_STATUS ")", fd);
	if (RAW(oldstat, "/dev/null", buffer) == 0)
		CHECK(oldstat, ("/dev/null", buffer), "oldstat(\"/dev/null\", " NULL_STATUS ")");
	CHECK(statfs, ("/proc", buffer), "statfs(\"/proc\", {f_type=PROC_SUPER_MAGIC, <*>, f_namelen=255, f_frsize=4096, f_flags=ST_VALID<*>})");
	CHECK(statfs64, ("/proc", 84, buffer),
	      "statfs64(\"/proc\", 84, {f_type=PROC_SUPER_MAGIC, <*>, f_namelen=255, f_frsize=4096, f_flags=ST_VALID<*>})");
	int dir = RAW(open, "/proc/self/fd", O_RDONLY);
	CHECK(readdir, (dir, buffer, 1), "readdir(%d, {d_ino=%u, d_off=0, d_reclen=1, d_name=\".\"})", dir, buffer[0]);
	CHECK(getdents, (dir, buffer, 32), "getdents(%d, %p /* 2 entries */, 32)", dir, buffer);
}

static void wide_arguments(int fd)
{
	struct iovec part = { "abc", 3 };
	uint64_t position;
	uint32_t narrow = 1, lock[] = { F_WRLCK, 1, 1, 2, 0, 0 }, old_mmap[] = { 0, 4096, PROT_READ, MAP_SHARED, fd, 8192 };
	int null = RAW(open, "/dev/null", O_WRONLY);

	CHECK(_llseek, (fd, 1, 2, &position, SEEK_SET), "_llseek(%d, 4294967298, [4294967298], SEEK_SET)", fd);
	CHECK(_llseek, (fd, -1, -2, &position, SEEK_SET), "_llseek(%d, -2, %p, SEEK_SET)", fd, &position);
	CHECK(lseek, (fd, -1, SEEK_END), "lseek(%d, -1, SEEK_END)", fd);
	CHECK(pwrite64, (-1, "a", 1, 2, 1), "pwrite64(-1, \"a\", 1, 4294967298)");
	CHECK(pwritev2, (-1, &part, 1, 2, 1, RWF_SYNC), "pwritev2(-1, [{iov_base=\"abc\", iov_len=3}], 1, 4294967298, RWF_SYNC)");
	CHECK(sendfile, (null, fd, &narrow, 1), "sendfile(%d, %d, [1 => 2], 1)", null, fd);
	CHECK(sendfile64, (-1, fd, &position, 1), "sendfile64(-1, %d, [4294967298], 1)", fd);
	CHECK(ftruncate64, (-1, 2, 1), "ftruncate64(-1, 4294967298)");
	CHECK(truncate64, ("missing", 2, 1), "truncate64(\"missing\", 4294967298)");
	CHECK(fallocate, (-1, 0, 2, 1, 3, 0), "fallocate(-1, 0, 4294967298, 3)");
	CHECK(fadvise64, (fd, 2, 1, 3, 1), "fadvise64(%d, 4294967298, 3, POSIX_FADV_RANDOM)", fd);
	CHECK(fadvise64_64, (fd, 2, 1, 3, 1, 1), "fadvise64_64(%d, 4294967298, 4294967299, POSIX_FADV_RANDOM)", fd);
	CHECK(readahead, (fd, 2, 1, 3), "readahead(%d, 4294967298, 3)", fd);
	CHECK(fanotify_mark, (-1, 1, 1, 1, AT_FDCWD, "x"), "fanotify_mark(-1, FAN_MARK_ADD, FAN_ACCESS|0x100000000, AT_FDCWD, \"x\")");
	CHECK(fcntl64, (fd, 13, lock), "fcntl64(%d, F_SETLK64, {l_type=F_WRLCK, l_whence=SEEK_SET, l_start=4294967297, l_len=2})", fd);
	CHECK(fcntl, (fd, F_SETLK, lock), "fcntl(%d, F_SETLK, {l_type=F_WRLCK, l_whence=SEEK_SET, l_start=1, l_len=1})", fd);
	CHECK(mmap2, (NULL, 4096, PROT_READ, MAP_SHARED, fd, 1 << 20),
	      "mmap2(NULL, 4096, PROT_READ, MAP_SHARED, %d, 0x100000000) = %#lx", fd, ret);
	CHECK(mmap, (old_mmap), "mmap(NULL, 4096, PROT_READ, MAP_SHARED, %d, 0x2000) = %#lx", fd, ret);
}

static void narrow_values(void)
{
	uint32_t set = 1 << 20, none[4] = { 0 }, old_select[] = { 21, (long)&set, 0, 0, (long)none };
	uint32_t times[] = { 0, UTIME_OMIT, 0, 0 }, wide_times[] = { 0, 0, UTIME_NOW, -1, 0, 0, 0, 0 };
	struct pollfd polled = { 20, POLLIN };

	CHECK(chown, ("missing", 0xffff, 0x10002), "chown(\"missing\", -1, 2)");
	CHECK(chown32, ("missing", 0xffff, -1), "chown32(\"missing\", 65535, -1)");
	CHECK(utimensat, (20, NULL, times, 0), "utimensat(20, NULL, [UTIME_OMIT, {tv_sec=0, tv_nsec=0}], 0)");
	CHECK(utimensat_time64, (20, NULL, wide_times, 0), "utimensat_time64(20, NULL, [UTIME_NOW, {tv_sec=0, tv_nsec=0}], 0)");
	CHECK(select, (old_select), "select(21, [20], NULL, NULL, {tv_sec=0, tv_usec=0}) = 1 (in [20], left {tv_sec=0, tv_usec=0})");
	CHECK(_newselect, (21, NULL, &set, NULL, NULL), "_newselect(21, NULL, [20], NULL, NULL) = 1 (out [20])");
	CHECK(pselect6_time64, (0, NULL, NULL, NULL, none, NULL),
	      "pselect6_time64(0, NULL, NULL, NULL, {tv_sec=0, tv_nsec=0}, NULL) = 0 (Timeout)");
	CHECK(ppoll_time64, (&polled, 1, none, NULL, 8), "ppoll_time64([{fd=20, events=POLLIN}], 1, {tv_sec=0, tv_nsec=0}, NULL, 8) "
	      "= 1 ([{fd=20, revents=POLLIN}], left {tv_sec=0, tv_nsec=0})");
}

int main(void)
{
	int fd = RAW(dup2, memfd_create("x", 0), 20);

	RAW(write, fd, "abc", 3), RAW(fchmod, fd, 0600);
	status(fd);
	wide_arguments(fd);
	narrow_values();
	return 0;
}
