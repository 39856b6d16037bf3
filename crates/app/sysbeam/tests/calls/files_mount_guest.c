#include "check.h"
#include <sys/stat.h>

#define LONG_NAME "a-name-that-is-longer-than-thirty-two-bytes"
#define QCMD(operation, kind) ((unsigned)(operation) << 8 | (kind))
#define BLOCK_LIMITS "dqb_bhardlimit=1, dqb_bsoftlimit=1, dqb_curspace=0, dqb_ihardlimit=4, dqb_isoftlimit=3, dqb_curinodes=0"

static void classic(void)
{
	const char *type = "tmpfs", *data = "size=1m";
	uint64_t request[] = { 24, 0, 0x10 }, buffer[512];
	struct statx status;

	CHECK(mount, ("none", LONG_NAME, type, 6, data), "mount(\"none\", \"" LONG_NAME "\", \"tmpfs\", MS_NOSUID|MS_NODEV, \"size=1m\")");
	RAW(statx, AT_FDCWD, LONG_NAME, 0, 0x4000, &status), request[1] = status.stx_mnt_id;
	CHECK(statmount, (request, buffer, 4096, 0), "statmount(<*>, mnt_point=\"<*>" LONG_NAME "\"}, 4096, 0)");
	CHECK(mount, (NULL, LONG_NAME, type, 33, data), "mount(NULL, \"" LONG_NAME "\", %p, MS_RDONLY|MS_REMOUNT, \"size=1m\")", type);
	CHECK(mount, ("a", "b", type, 0x5000, data), "mount(\"a\", \"b\", %p, MS_BIND|MS_REC, %p)", type, data);
	CHECK(mount, (NULL, UNMAPPED, type, 0xc0ed0001, NULL), "mount(NULL, 0x1000, \"tmpfs\", MS_MGC_VAL|MS_RDONLY, NULL)");
	CHECK(mount, (NULL, NULL, NULL, 512, NULL), "mount(NULL, NULL, NULL, 0x200 /* MS_??? */, NULL)");
	CHECK(umount2, (LONG_NAME, 10), "umount2(\"" LONG_NAME "\", MNT_DETACH|UMOUNT_NOFOLLOW)");
	CHECK(umount2, (NULL, 16), "umount2(NULL, 0x10 /* MNT_??? */)");
	CHECK(pivot_root, ("missing", NULL), "pivot_root(\"missing\", NULL)");
	CHECK(swapon, ("missing", 0x8005), "swapon(\"missing\", SWAP_FLAG_PREFER|5)");
	CHECK(swapon, (NULL, 0), "swapon(NULL, 0)");
	CHECK(swapon, (UNMAPPED, 1 << 30), "swapon(0x1000, 0x40000000 /* SWAP_FLAG_??? */|0)");
	CHECK(swapoff, ("missing"), "swapoff(\"missing\")");
	CHECK(acct, ("missing"), "acct(\"missing\")");
	CHECK(acct, (NULL), "acct(NULL)");
	CHECK(sync, (), "sync()");
}

static void through_descriptors(void)
{
	uint64_t attr[] = { 1, 8, 1 << 18, 0 };
	int fs = CHECK(fsopen, ("tmpfs", 1), "fsopen(\"tmpfs\", FSOPEN_CLOEXEC)");

	CHECK(fsopen, (NULL, 2), "fsopen(NULL, 0x2 /* FSOPEN_??? */)");
	CHECK(fsconfig, (fs, 0, "inode64", NULL, 0), "fsconfig(%d, FSCONFIG_SET_FLAG, \"inode64\", NULL, 0)", fs);
	CHECK(fsconfig, (fs, 1, "size", "1m", 0), "fsconfig(%d, FSCONFIG_SET_STRING, \"size\", \"1m\", 0)", fs);
	CHECK(fsconfig, (-1, 2, "k", "ab", 2), "fsconfig(-1, FSCONFIG_SET_BINARY, \"k\", \"\\x61\\x62\", 2)");
	CHECK(fsconfig, (-1, 3, "k", "v", AT_FDCWD), "fsconfig(-1, FSCONFIG_SET_PATH, \"k\", \"v\", AT_FDCWD)");
	CHECK(fsconfig, (-1, 99, attr, UNMAPPED, -1), "fsconfig(-1, 0x63 /* FSCONFIG_??? */, %p, 0x1000, -1)", attr);
	CHECK(fsconfig, (fs, 6, NULL, NULL, 0), "fsconfig(%d, FSCONFIG_CMD_CREATE, NULL, NULL, 0)", fs);
	int mount = CHECK(fsmount, (fs, 1, 0x18), "fsmount(%d, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOEXEC|MOUNT_ATTR_NOATIME)", fs);
#define ATTR "{attr_set=MOUNT_ATTR_RDONLY, attr_clr=MOUNT_ATTR_NOEXEC, propagation=MS_PRIVATE, userns_fd=0}"
	CHECK(mount_setattr, (mount, "", AT_EMPTY_PATH, attr, 32), "mount_setattr(%d, \"\", AT_EMPTY_PATH, " ATTR ", 32)", mount);
	CHECK(mount_setattr, (-1, NULL, 1, attr, 31), "mount_setattr(-1, NULL, 0x1 /* AT_??? */, %p, 31)", attr);
	CHECK(move_mount, (mount, "", AT_FDCWD, LONG_NAME, 4),
	      "move_mount(%d, \"\", AT_FDCWD, \"" LONG_NAME "\", MOVE_MOUNT_F_EMPTY_PATH)", mount);
	CHECK(move_mount, (-1, NULL, -1, UNMAPPED, 8), "move_mount(-1, NULL, -1, 0x1000, 0x8 /* MOVE_MOUNT_??? */)");
	CHECK(fspick, (mount, "", 9), "fspick(%d, \"\", FSPICK_CLOEXEC|FSPICK_EMPTY_PATH)", mount);
	CHECK(open_tree, (AT_FDCWD, ".", 0x8001), "open_tree(AT_FDCWD, \".\", OPEN_TREE_CLONE|AT_RECURSIVE)");
	CHECK(open_tree_attr, (-1, NULL, 4, attr, 32), "open_tree_attr(-1, NULL, 0x4 /* OPEN_TREE_??? */, " ATTR ", 32)");
	RAW(umount2, LONG_NAME, 2);
}

static void quotas(void)
{
	uint64_t limits[14] = { 1, 1, 0, 4, 3, 0, 0, 0, 5 }, info[] = { 1, 2, 3L << 32 }, state[20] = { 1 };

	CHECK(quotactl, (QCMD(0x800001, 0), NULL, 0, NULL), "quotactl(QCMD(Q_SYNC, USRQUOTA), NULL)");
	CHECK(quotactl, (QCMD(0x800002, 1), "dev", 2, "file"), "quotactl(QCMD(Q_QUOTAON, GRPQUOTA), \"dev\", QFMT_VFS_V0, \"file\")");
	CHECK(quotactl, (QCMD(9, 9), UNMAPPED, -1, NULL), "quotactl(QCMD(0x9 /* Q_??? */, 0x9 /* ???QUOTA */), 0x1000, -1, NULL)");
	CHECK(quotactl, (QCMD(0x5801, 2), "dev", 0, state), "quotactl(QCMD(Q_XQUOTAON, PRJQUOTA), \"dev\", [FS_QUOTA_UDQ_ACCT])");
	CHECK(quotactl, (QCMD(0x5804, 0), "dev", 7, limits),
	      "quotactl(QCMD(Q_XSETQLIM, USRQUOTA), \"dev\", 7, {d_version=1, d_flags=0, d_fieldmask=0, d_id=0, d_blk_hardlimit=1, "
	      "d_blk_softlimit=0, d_ino_hardlimit=4, d_ino_softlimit=3, d_bcount=0, d_icount=0, ...})");
	int fd = RAW(mount, "none", LONG_NAME, "tmpfs", 0, "usrquota") < 0 ? -1 : RAW(open, LONG_NAME, O_RDONLY);
	CHECK(quotactl_fd, (fd, QCMD(0x800006, 0), 0, info),
	      "quotactl_fd(%d, QCMD(Q_SETINFO, USRQUOTA), {dqi_bgrace=1, dqi_igrace=2, dqi_flags=0, dqi_valid=IIF_BGRACE|IIF_IGRACE})", fd);
	if (CHECK(quotactl_fd, (fd, QCMD(0x800008, 0), 7, limits),
		  "quotactl_fd(%d, QCMD(Q_SETQUOTA, USRQUOTA), 7, {" BLOCK_LIMITS ", ...})", fd) < 0)
		return;
	CHECK(quotactl_fd, (fd, QCMD(0x800009, 0), 1, limits),
	      "quotactl_fd(%d, QCMD(Q_GETNEXTQUOTA, USRQUOTA), 1, {" BLOCK_LIMITS ", dqb_id=7, ...})", fd);
	CHECK(quotactl_fd, (fd, QCMD(0x5808, 0), 0, state), "quotactl_fd(%d, QCMD(Q_XGETQSTATV, USRQUOTA), {qs_version=1, ...})", fd);
}

int main(void)
{
	RAW(mkdir, LONG_NAME, 0700);
	/* What is captured of an empty string must not reach into its neighbour. */
	static const char names[] __attribute__((aligned(16))) = "\0neighbour";
	CHECK(renameat, (-1, names, -1, names + 1), "renameat(-1, \"\", -1, \"neighbour\")");
	classic();
	through_descriptors();
	quotas();
	return 0;
}
