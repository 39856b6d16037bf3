// options: -v
#include "check.h"
#include <sys/stat.h>
#include <sys/sysmacros.h>

int main(void)
{
	struct stat s;
	struct statx x;
	struct { unsigned long ino, off; unsigned short length; char rest[6]; } entry;
	long times[] = { 1000000000, 5, 0, 0 };
	int fd = RAW(creat, "file", 0600), dir = RAW(open, "/proc/self/fd", O_RDONLY);

	RAW(write, fd, "abc", 3), RAW(utimensat, fd, NULL, times, 0);
	CHECK(fstat, (fd, &s),
	      "fstat(%d, {st_dev=makedev(%#x, %#x), st_ino=%lu, st_mode=S_IFREG|0600, st_nlink=1, st_uid=%u, st_gid=%u, "
	      "st_blksize=%ld, st_blocks=%ld, st_size=3, st_atime=1000000000 /* 2001-09-<*>:40.000000005<*> */, st_atime_nsec=5, "
	      "st_mtime=0, st_mtime_nsec=0, st_ctime=%ld /* <*> */, st_ctime_nsec=%ld})", fd, major(s.st_dev), minor(s.st_dev),
	      s.st_ino, s.st_uid, s.st_gid, s.st_blksize, s.st_blocks, s.st_ctime, s.st_ctim.tv_nsec);
	CHECK(stat, ("/dev/null", &s), "stat(\"/dev/null\", {<*>, st_blocks=0, st_rdev=makedev(0x1, 0x3), st_atime=<*>})");
	CHECK(statx, (fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &x),
	      "statx(%d, \"\", AT_STATX_SYNC_AS_STAT|AT_EMPTY_PATH, STATX_BASIC_STATS, {stx_mask=<*>, stx_blksize=%u, "
	      "stx_attributes=0, stx_nlink=1, stx_uid=%u, stx_gid=%u, stx_mode=S_IFREG|0600, stx_ino=%llu, stx_size=3, "
	      "stx_blocks=%llu, stx_attributes_mask=<*>, stx_atime={tv_sec=1000000000, tv_nsec=5} /* 2001-<*> */, "
	      "stx_mtime={tv_sec=0, tv_nsec=0}, stx_rdev_major=0, stx_rdev_minor=0, stx_dev_major=%u, stx_dev_minor=%u, "
	      "stx_mnt_id=%#llx})", fd, x.stx_blksize, x.stx_uid, x.stx_gid, x.stx_ino, x.stx_blocks, x.stx_dev_major,
	      x.stx_dev_minor, x.stx_mnt_id);
	CHECK(getdents64, (dir, &entry, 24),
	      "getdents64(%d, [{d_ino=%lu, d_off=1, d_reclen=24, d_type=DT_DIR, d_name=\".\"}], 24)", dir, entry.ino);
	CHECK(getdents, (dir, &entry, 24),
	      "getdents(%d, [{d_ino=%lu, d_off=2, d_reclen=24, d_name=\"..\", d_type=DT_DIR}], 24)", dir, entry.ino);
	RAW(lseek, dir, 1 << 30, SEEK_SET);
	CHECK(getdents64, (dir, &entry, 24), "getdents64(%d, [], 24)", dir);
	return 0;
}
