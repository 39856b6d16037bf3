#include "check.h"
#include <sys/stat.h>

#define UNIQUE_MOUNT_ID 0x4000

int main(void)
{
	struct { uint32_t size, fd; uint64_t id, param, ns, newer; } request = { 24, 0, -1 };
	static uint64_t buffer[512];
	struct statx status;

	CHECK(listmount, (NULL, UNMAPPED, 1, 3), "listmount(NULL, 0x1000, 1, LISTMOUNT_REVERSE|0x2)");
	CHECK(statmount, (UNMAPPED, NULL, 0, 2), "statmount(0x1000, NULL, 0, 0x2 /* STATMOUNT_??? */)");
	request.size = 8;
	CHECK(statmount, (&request, NULL, 0, 0), "statmount({size=8}, NULL, 0, 0)");
	request.size = 33, request.newer = 1;
	CHECK(listmount, (&request, NULL, 0, 0),
	      "listmount({size=33, mnt_ns_fd=0, mnt_id=LSMT_ROOT, param=0, mnt_ns_id=0, /* bytes 32..32 */ \"\\x01\"}, NULL, 0, 0)");
	request.size = 24;
	if (RAW(listmount, &request, buffer, 1, 0) < 0)
		return 0;
	CHECK(listmount, (&request, buffer, 1, 0),
	      "listmount({size=24, mnt_ns_fd=0, mnt_id=LSMT_ROOT, param=0}, [%#lx], 1, 0)", buffer[0]);
	RAW(statx, AT_FDCWD, "/proc", 0, UNIQUE_MOUNT_ID, &status);
	request.id = status.stx_mnt_id, request.param = 0x33;
#define MASK "STATMOUNT_SB_BASIC|STATMOUNT_MNT_BASIC|STATMOUNT_MNT_POINT|STATMOUNT_FS_TYPE"
	CHECK(statmount, (&request, buffer, 4096, 0),
	      "statmount({size=24, mnt_ns_fd=0, mnt_id=%#lx, param=" MASK "}, {size=%u, mask=" MASK ", sb_dev_major=0, "
	      "sb_dev_minor=%u, sb_magic=PROC_SUPER_MAGIC, sb_flags=0, fs_type=\"proc\", mnt_id=%#lx, mnt_parent_id=%#lx, "
	      "<*>, mnt_master=%#lx, mnt_point=\"/proc\"}, 4096, 0)", request.id, (uint32_t)buffer[0], status.stx_dev_minor,
	      request.id, buffer[6], buffer[11]);
	return 0;
}
