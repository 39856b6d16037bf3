#include "check.h"
#include <linux/blkpg.h>
#include <linux/dm-ioctl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/nsfs.h>
#include <linux/perf_event.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

/* Requests that would change something go to no descriptor. */
#define REFUSED(request, argument, text) CHECK(ioctl, (-1, request, argument), "ioctl(-1, " #request text ")")

int main(void)
{
	int inet = socket(AF_INET, SOCK_DGRAM, 0), namespace = open("/proc/self/ns/uts", O_RDONLY);
	int terminal = posix_openpt(O_RDWR | O_NOCTTY);
	uint64_t range[] = { 1, 2, 3, 4 };
	struct ifreq interface = { "lo" };
	struct ifconf list = { sizeof interface, { (void *)&interface } };
	struct blkpg_partition partition = { 1, 2, 3, "disk" };
	struct blkpg_ioctl_arg change = { BLKPG_ADD_PARTITION, 0, 152, &partition };
	struct fiemap map = { 1, 2, FIEMAP_FLAG_SYNC, 0, 3 };
	struct { struct dm_ioctl header; struct dm_target_spec target; char parameters[8]; } table = {
		{ { 4 }, sizeof table, sizeof table.header, 1 }, { 0, 8, 0, 48, "crypt" }, "key"
	};

	CHECK(ioctl, (terminal, TCSETS, NULL), "ioctl(%d, TCSETS, NULL)", terminal);
	CHECK(ioctl, (inet, TCSETS, NULL), "ioctl(%d, SNDCTL_TMR_START or TCSETS, NULL)", inet);

	CHECK(ioctl, (inet, SIOCGIFINDEX, &interface), "ioctl(%d, SIOCGIFINDEX, {ifr_name=\"lo\", ifr_ifindex=1})", inet);
	CHECK(ioctl, (inet, SIOCGIFNAME, &interface), "ioctl(%d, SIOCGIFNAME, {ifr_ifindex=1, ifr_name=\"lo\"})", inet);
	CHECK(ioctl, (inet, SIOCGIFHWADDR, &interface),
	      "ioctl(%d, SIOCGIFHWADDR, {ifr_name=\"lo\", ifr_hwaddr={sa_family=ARPHRD_LOOPBACK, sa_data=00:00:00:00:00:00}})", inet);
	CHECK(ioctl, (inet, SIOCGIFCONF, &list),
	      "ioctl(%d, SIOCGIFCONF, {ifc_len=40 /* 1 * sizeof(struct ifreq) */, ifc_buf=[{ifr_name=\"lo\", "
	      "ifr_addr={sa_family=AF_INET, sin_port=htons(0), sin_addr=inet_addr(\"127.0.0.1\")}}]})", inet);
	interface.ifr_flags = IFF_UP | IFF_NOARP;
	REFUSED(SIOCSIFFLAGS, &interface, ", {ifr_name=\"lo\", ifr_flags=IFF_UP|IFF_NOARP}");
	memset(&interface, 'a', sizeof interface);
	REFUSED(SIOCGIFMTU, &interface, ", {ifr_name=\"aaaaaaaaaaaaaaa\"...}");
	REFUSED(SIOCGIFADDR, UNMAPPED, ", " UNMAPPED_TEXT);

	REFUSED(BLKDISCARD, range, ", [1, 2]");
	REFUSED(BLKGETSIZE64, NULL, ", NULL");
	REFUSED(BLKRASET, 256, ", 256");
	REFUSED(BLKFLSBUF, 1, "");
	REFUSED(BLKPG, &change, ", {op=BLKPG_ADD_PARTITION, flags=0, datalen=152, data={start=1, length=2, pno=3, devname=\"disk\", volname=\"\"}}");

	REFUSED(FS_IOC_SETFLAGS, &(int){ FS_APPEND_FL | 1 << 26 }, ", [FS_APPEND_FL|0x4000000]");
	REFUSED(FS_IOC_SETFSLABEL, "label", ", \"label\"");
	REFUSED(FITRIM, range, ", {start=0x1, len=2, minlen=3}");
	REFUSED(FS_IOC_FIEMAP, &map, ", {fm_start=1, fm_length=2, fm_flags=FIEMAP_FLAG_SYNC, fm_extent_count=3}");
	CHECK(ioctl, (-1, FICLONE, 7), "ioctl(-1, BTRFS_IOC_CLONE or FICLONE, 7)");
	CHECK(ioctl, (-1, FICLONERANGE, range),
	      "ioctl(-1, BTRFS_IOC_CLONE_RANGE or FICLONERANGE, {src_fd=1, src_offset=2, src_length=3, dest_offset=4})");
	CHECK(ioctl, (namespace, NS_GET_NSTYPE), "ioctl(%d, NS_GET_NSTYPE) = 67108864 (CLONE_NEWUTS)", namespace);
	/* Only -v shows a table, which can hold keys. */
	REFUSED(DM_TABLE_LOAD, &table, ", [{version=[4, 0, 0], data_size=360, data_start=312, target_count=1, flags=0}, ...]");
	REFUSED(PERF_EVENT_IOC_ENABLE, 1, ", PERF_IOC_FLAG_GROUP");
	REFUSED(PERF_EVENT_IOC_PERIOD, range, ", [1]");
}
