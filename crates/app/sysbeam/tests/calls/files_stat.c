#include "check.h"
#include <sys/stat.h>
#include <sys/statfs.h>

int main(void)
{
	struct stat status;
	struct statx extended;
	struct statfs system;
	int fd = RAW(creat, "file", 0600);

	RAW(write, fd, "abc", 3), RAW(fchmod, fd, 04640), RAW(symlink, "file", "link");
	CHECK(stat, ("link", &status), "stat(\"link\", {st_mode=S_IFREG|S_ISUID|0640, st_size=3, ...})");
	CHECK(stat, ("/dev/null", &status), "stat(\"/dev/null\", {st_mode=S_IFCHR|0666, st_rdev=makedev(0x1, 0x3), ...})");
	CHECK(stat, ("missing", &status), "stat(\"missing\", %p)", &status);
	CHECK(lstat, ("link", &status), "lstat(\"link\", {st_mode=S_IFLNK|0777, st_size=4, ...})");
	CHECK(lstat, (NULL, NULL), "lstat(NULL, NULL)");
	RAW(fchmod, fd, 0640);
	CHECK(fstat, (fd, &status), "fstat(%d, {st_mode=S_IFREG|0640, st_size=3, ...})", fd);
	CHECK(fstat, (fd, UNMAPPED), "fstat(%d, 0x1000)", fd);
	CHECK(newfstatat, (fd, "", &status, AT_EMPTY_PATH),
	      "newfstatat(%d, \"\", {st_mode=S_IFREG|0640, st_size=3, ...}, AT_EMPTY_PATH)", fd);
	CHECK(newfstatat, (AT_FDCWD, UNMAPPED, NULL, 1), "newfstatat(AT_FDCWD, 0x1000, NULL, 0x1 /* AT_??? */)");
	CHECK(statx, (AT_FDCWD, "file", AT_NO_AUTOMOUNT, STATX_MODE | STATX_SIZE, &extended),
	      "statx(AT_FDCWD, \"file\", AT_STATX_SYNC_AS_STAT|AT_NO_AUTOMOUNT, STATX_MODE|STATX_SIZE, "
	      "{stx_mask=STATX_<*>, stx_attributes=0, stx_mode=S_IFREG|0640, stx_size=3, ...})");
	CHECK(statx, (-1, NULL, AT_STATX_DONT_SYNC | 1, 0x800007ff, NULL),
	      "statx(-1, NULL, AT_STATX_DONT_SYNC|0x1, STATX_BASIC_STATS|0x80000000, NULL)");
	CHECK(statx, (-1, NULL, 0x6000, 0x1fff, UNMAPPED),
	      "statx(-1, NULL, AT_STATX_FORCE_SYNC|AT_STATX_DONT_SYNC, STATX_ALL|STATX_MNT_ID, 0x1000)");
	CHECK(statfs, ("/proc", &system),
	      "statfs(\"/proc\", {f_type=PROC_SUPER_MAGIC, f_bsize=%ld, f_blocks=0, f_bfree=0, f_bavail=0, f_files=0, f_ffree=0, "
	      "f_fsid={val=[%#x, %#x]}, f_namelen=255, f_frsize=%ld, f_flags=ST_VALID<*>})", system.f_bsize,
	      system.f_fsid.__val[0], system.f_fsid.__val[1], system.f_frsize);
	CHECK(statfs, (NULL, &system), "statfs(NULL, %p)", &system);
	CHECK(fstatfs, (fd, &system), "fstatfs(%d, {f_type=<*>, f_blocks=%lu, f_bfree=%lu, f_bavail=%lu, f_files=%lu, <*>})", fd,
	      system.f_blocks, system.f_bfree, system.f_bavail, system.f_files);
	CHECK(fstatfs, (fd, UNMAPPED), "fstatfs(%d, 0x1000)", fd);
	RAW(stat, "/proc", &status);
	CHECK(ustat, (status.st_dev, &system), "ustat(makedev(0, <*>), {f_tfree=0, f_tinode=0})");
	CHECK(ustat, (-1, NULL), "ustat(makedev(0xfff, 0xfffff), NULL)");
	CHECK(sysfs, (3, 0, 0), "sysfs(0x3, 0, 0)");
	return 0;
}
