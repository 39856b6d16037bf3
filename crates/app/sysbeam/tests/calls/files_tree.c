#include "check.h"
#include <sys/stat.h>

#define LONG_NAME "a-name-that-is-longer-than-thirty-two-bytes"

static void opening(void)
{
	uint64_t how[4] = { O_RDWR | O_CREAT, 0600, 8 };
	struct { uint32_t bytes; int type; unsigned char data[128]; } handle = { 2, 1, { 1, 255 } };
	int mount_id;

	CHECK(creat, ("file", 0644), "creat(\"file\", 0644)");
	CHECK(open, ("file", O_RDONLY | O_CLOEXEC, 0777), "open(\"file\", O_RDONLY|O_CLOEXEC)");
	CHECK(open, (NULL, O_WRONLY | O_CREAT | 4, 0), "open(NULL, O_WRONLY|O_CREAT|0x4, 000)");
	CHECK(openat, (AT_FDCWD, ".", O_RDWR | O_TMPFILE, 0600), "openat(AT_FDCWD, \".\", O_RDWR|O_TMPFILE, 0600)");
	CHECK(openat, (-1, UNMAPPED, O_DIRECTORY), "openat(-1, 0x1000, O_RDONLY|O_DIRECTORY)");
	CHECK(openat2, (AT_FDCWD, "file", how, 32),
	      "openat2(AT_FDCWD, \"file\", {flags=O_RDWR|O_CREAT, mode=0600, resolve=RESOLVE_BENEATH}, 32)");
	how[0] = how[1] = 0, how[2] = 1L << 40, how[3] = 256;
	CHECK(openat2, (-1, NULL, how, 26),
	      "openat2(-1, NULL, {flags=O_RDONLY, resolve=0x10000000000 /* RESOLVE_??? */, "
	      "/* bytes 24..25 */ \"\\x00\\x01\"}, 26)");
	CHECK(openat2, (-1, NULL, how, 23), "openat2(-1, NULL, %p, 23)", how);
	CHECK(openat2, (-1, NULL, UNMAPPED, 24), "openat2(-1, NULL, 0x1000, 24)");

	CHECK(open_by_handle_at, (-1, &handle, O_RDONLY),
	      "open_by_handle_at(-1, {handle_bytes=2, handle_type=1, f_handle=\"\\x01\\xff\"}, O_RDONLY)");
	CHECK(open_by_handle_at, (AT_FDCWD, UNMAPPED, O_RDWR), "open_by_handle_at(-100, 0x1000, O_RDWR)");
	CHECK(name_to_handle_at, (-1, "x", &handle, NULL, 0), "name_to_handle_at(-1, \"x\", {handle_bytes=2}, NULL, 0)");
	CHECK(name_to_handle_at, (-1, "x", NULL, NULL, 4), "name_to_handle_at(-1, \"x\", NULL, NULL, 0x4 /* AT_??? */)");
	/* Every tmpfs has handles of 12 bytes. */
	int fd = RAW(memfd_create, "handle", 0);
	CHECK(name_to_handle_at, (fd, "", &handle, &mount_id, AT_EMPTY_PATH),
	      "name_to_handle_at(%d, \"\", {handle_bytes=2 => 12}, %p, AT_EMPTY_PATH)", fd, &mount_id);
	handle.bytes = 128;
	CHECK(name_to_handle_at, (fd, "", &handle, &mount_id, AT_EMPTY_PATH),
	      "name_to_handle_at(%d, \"\", {handle_bytes=128 => 12, handle_type=1, f_handle=\"\\x%02x<*>\\x%02x\"}, [%d], "
	      "AT_EMPTY_PATH)", fd, handle.data[0], handle.data[11], mount_id);
}

static void names(int dir)
{
	char buffer[4096];

	CHECK(mkdir, ("dir", 0755), "mkdir(\"dir\", 0755)");
	CHECK(mkdirat, (dir, NULL, -1), "mkdirat(%d, NULL, 0177777)", dir);
	CHECK(rmdir, ("dir"), "rmdir(\"dir\")");
	CHECK(link, ("file", "hard"), "link(\"file\", \"hard\")");
	CHECK(linkat, (dir, "file", AT_FDCWD, UNMAPPED, AT_SYMLINK_FOLLOW),
	      "linkat(%d, \"file\", AT_FDCWD, 0x1000, AT_SYMLINK_FOLLOW)", dir);
	CHECK(symlink, ("file", "soft"), "symlink(\"file\", \"soft\")");
	CHECK(symlinkat, (LONG_NAME, dir, "long"), "symlinkat(\"" LONG_NAME "\", %d, \"long\")", dir);
	CHECK(readlink, ("soft", buffer, 99), "readlink(\"soft\", \"file\", 99)");
	CHECK(readlink, ("file", buffer, 99), "readlink(\"file\", %p, 99)", buffer);
	CHECK(readlinkat, (dir, "long", buffer, 99), "readlinkat(%d, \"long\", \"%.32s\"..., 99)", dir, LONG_NAME);
	CHECK(rename, ("hard", "moved"), "rename(\"hard\", \"moved\")");
	CHECK(renameat, (dir, "moved", AT_FDCWD, "hard"), "renameat(%d, \"moved\", AT_FDCWD, \"hard\")", dir);
	CHECK(renameat2, (dir, "hard", dir, "soft", 1), "renameat2(%d, \"hard\", %d, \"soft\", RENAME_NOREPLACE)", dir, dir);
	CHECK(renameat2, (-1, NULL, -1, NULL, 8), "renameat2(-1, NULL, -1, NULL, 0x8 /* RENAME_??? */)");
	CHECK(unlink, ("hard"), "unlink(\"hard\")");
	CHECK(unlinkat, (dir, "long", AT_REMOVEDIR), "unlinkat(%d, \"long\", AT_REMOVEDIR)", dir);
	CHECK(mknod, ("fifo", S_IFIFO | 0600, 5), "mknod(\"fifo\", S_IFIFO|0600)");
	CHECK(mknod, (NULL, -1, 5), "mknod(NULL, 0177777)");
	CHECK(mknodat, (dir, "fifo", S_IFCHR | S_ISUID, 0x103), "mknodat(%d, \"fifo\", S_IFCHR|S_ISUID|000, makedev(0x1, 0x3))", dir);
	CHECK(access, ("file", R_OK | W_OK), "access(\"file\", R_OK|W_OK)");
	CHECK(faccessat, (dir, "file", F_OK), "faccessat(%d, \"file\", F_OK)", dir);
	CHECK(faccessat2, (dir, NULL, 8, AT_EACCESS), "faccessat2(%d, NULL, 0x8 /* ?_OK */, AT_EACCESS)", dir);
	CHECK(getdents64, (dir, buffer, 4096), "getdents64(%d, %p /* 6 entries */, 4096)", dir, buffer);
	CHECK(getdents64, (dir, buffer, 4096), "getdents64(%d, %p /* 0 entries */, 4096)", dir, buffer);
	CHECK(getdents64, (-1, buffer, 4096), "getdents64(-1, %p, 4096)", buffer);
	RAW(lseek, dir, 0, SEEK_SET);
	CHECK(getdents, (dir, NULL, 4096), "getdents(%d, NULL, 4096)", dir);
	CHECK(getdents, (dir, buffer, 4096), "getdents(%d, %p /* 6 entries */, 4096)", dir, buffer);
	RAW(mkdir, LONG_NAME, 0700);
	CHECK(chdir, (LONG_NAME), "chdir(\"" LONG_NAME "\")");
	CHECK(getcwd, (buffer, 4096), "getcwd(\"%s\", 4096)", buffer);
	CHECK(getcwd, (buffer, 1), "getcwd(%p, 1)", buffer);
	CHECK(fchdir, (dir), "fchdir(%d)", dir);
	CHECK(chroot, ("missing"), "chroot(\"missing\")");
}

int main(void)
{
	opening();
	names(RAW(open, ".", O_RDONLY));
	return 0;
}
