#include "check.h"
#include <sys/stat.h>

/* Dates are local, so the tests leave out what a time zone changes. */
#define DATE(fraction) " /* 2001-09-<*>:40" fraction "<*> */"

static void times_of(int fd)
{
	long seconds[] = { 1000000000, 0 }, pairs[] = { 1000000000, 5, 0, -1 }, marks[] = { 1, UTIME_NOW, 2, UTIME_OMIT };

	CHECK(utime, ("file", seconds), "utime(\"file\", {actime=1000000000" DATE("") ", modtime=0})");
	CHECK(utime, ("file", NULL), "utime(\"file\", NULL)");
	CHECK(utimes, ("file", pairs),
	      "utimes(\"file\", [{tv_sec=1000000000, tv_usec=5}" DATE(".000005") ", {tv_sec=0, tv_usec=18446744073709551615}])");
	CHECK(futimesat, (AT_FDCWD, "file", UNMAPPED), "futimesat(AT_FDCWD, \"file\", 0x1000)");
	pairs[3] = 0;
	CHECK(utimensat, (fd, NULL, pairs, 0),
	      "utimensat(%d, NULL, [{tv_sec=1000000000, tv_nsec=5}" DATE(".000000005") ", {tv_sec=0, tv_nsec=0}], 0)", fd);
	CHECK(utimensat, (AT_FDCWD, "file", marks, AT_SYMLINK_NOFOLLOW),
	      "utimensat(AT_FDCWD, \"file\", [UTIME_NOW, UTIME_OMIT], AT_SYMLINK_NOFOLLOW)");
}

/* What a call left in a buffer, or its address where the file system or the kernel lacks the feature. */
static const char *answer(const char *text, const void *buffer)
{
	static char address[32];

	sprintf(address, "%p", buffer);
	return ret < 0 ? address : text;
}

static void extended(int fd)
{
	char buffer[64];
	struct { const void *value; uint32_t size, flags; } set = { "at", 3, 2 }, get = { buffer, 64, 0 };
	uint32_t attr[7] = { 128, 0, 0, 0, 0 };

	CHECK(setxattr, ("file", "user.a", "one", 4, 1), "setxattr(\"file\", \"user.a\", \"one\", 4, XATTR_CREATE)");
	CHECK(lsetxattr, ("file", NULL, UNMAPPED, 4, 4), "lsetxattr(\"file\", NULL, 0x1000, 4, 0x4 /* XATTR_??? */)");
	CHECK(fsetxattr, (fd, "user.a", "a\0b", 3, 0), "fsetxattr(%d, \"user.a\", \"a\\0b\", 3, 0)", fd);
	CHECK(fsetxattr, (fd, "user.a", buffer, 70000, 0), "fsetxattr(%d, \"user.a\", %p, 70000, 0)", fd, buffer);
	CHECK(getxattr, ("file", "user.a", buffer, 64), "getxattr(\"file\", \"user.a\", %s, 64)", answer("\"a\\0b\"", buffer));
	CHECK(lgetxattr, ("file", "user.a", buffer, 0), "lgetxattr(\"file\", \"user.a\", %p, 0)", buffer);
	CHECK(fgetxattr, (fd, "user.b", buffer, 64), "fgetxattr(%d, \"user.b\", %p, 64)", fd, buffer);
	CHECK(listxattr, ("file", buffer, 64), "listxattr(\"file\", \"%s\", 64)", ret ? "<*>\\0" : "");
	CHECK(llistxattr, ("file", NULL, 0), "llistxattr(\"file\", NULL, 0)");
	CHECK(flistxattr, (-1, buffer, 64), "flistxattr(-1, %p, 64)", buffer);
	CHECK(setxattrat, (AT_FDCWD, "file", 0, "user.a", &set, 16),
	      "setxattrat(AT_FDCWD, \"file\", 0, \"user.a\", {value=\"at\", size=3, flags=XATTR_REPLACE}, 16)");
	CHECK(setxattrat, (-1, NULL, 1, NULL, &set, 8), "setxattrat(-1, NULL, 0x1 /* AT_??? */, NULL, %p, 8)", &set);
	CHECK(getxattrat, (fd, "", AT_EMPTY_PATH, "user.a", &get, 16),
	      "getxattrat(%d, \"\", AT_EMPTY_PATH, \"user.a\", {value=%s, size=64, flags=0}, 16)", fd, answer("\"at\"", buffer));
	CHECK(getxattrat, (-1, "x", 0, "user.a", &get, 16),
	      "getxattrat(-1, \"x\", 0, \"user.a\", {value=%p, size=64, flags=0}, 16)", buffer);
	CHECK(listxattrat, (AT_FDCWD, "file", 0, buffer, 64), "listxattrat(AT_FDCWD, \"file\", 0, %s, 64)",
	      answer("\"<*>\"", buffer));
	CHECK(removexattrat, (AT_FDCWD, "file", 0, "user.b"), "removexattrat(AT_FDCWD, \"file\", 0, \"user.b\")");
	CHECK(removexattr, ("file", "user.a"), "removexattr(\"file\", \"user.a\")");
	CHECK(lremovexattr, ("file", NULL), "lremovexattr(\"file\", NULL)");
	CHECK(fremovexattr, (fd, UNMAPPED), "fremovexattr(%d, 0x1000)", fd);

	CHECK(file_setattr, (-1, "x", attr, 24, 0),
	      "file_setattr(-1, \"x\", {fa_xflags=FS_XFLAG_NODUMP, fa_extsize=0, fa_projid=0, fa_cowextsize=0}, 24, 0)");
	CHECK(file_getattr, (AT_FDCWD, "file", attr, 28, 0), "file_getattr(AT_FDCWD, \"file\", %s, 28, 0)",
	      answer("{fa_xflags=<*>, fa_extsize=0, fa_nextents=0, fa_projid=0, fa_cowextsize=0}", attr));
	CHECK(file_getattr, (-1, NULL, UNMAPPED, 24, 1), "file_getattr(-1, NULL, 0x1000, 24, 0x1 /* AT_??? */)");
}

int main(void)
{
	int fd = RAW(creat, "file", 0600);

	RAW(umask, 022);
	CHECK(umask, (0), "umask(000) = 022");
	CHECK(umask, (077), "umask(077) = 000");
	CHECK(chmod, ("file", 04755), "chmod(\"file\", 04755)");
	CHECK(fchmod, (fd, 0600), "fchmod(%d, 0600)", fd);
	CHECK(fchmodat, (AT_FDCWD, NULL, 0), "fchmodat(AT_FDCWD, NULL, 000)");
	CHECK(fchmodat2, (AT_FDCWD, "file", 0600, 0), "fchmodat2(AT_FDCWD, \"file\", 0600, 0)");
	CHECK(fchmodat2, (fd, "", 0644, AT_EMPTY_PATH | 1), "fchmodat2(%d, \"\", 0644, AT_EMPTY_PATH|0x1)", fd);
	CHECK(chown, ("file", -1, -1), "chown(\"file\", -1, -1)");
	CHECK(lchown, (UNMAPPED, -2, 65535), "lchown(0x1000, 4294967294, 65535)");
	CHECK(fchown, (-1, 1, 2), "fchown(-1, 1, 2)");
	CHECK(fchownat, (fd, "", -1, -1, AT_EMPTY_PATH), "fchownat(%d, \"\", -1, -1, AT_EMPTY_PATH)", fd);
	times_of(fd);
	extended(fd);
	return 0;
}
