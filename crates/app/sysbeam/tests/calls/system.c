/* Questions about the machine, and calls that Linux does not implement. */
#include "check.h"
#include <sys/sysinfo.h>
#include <sys/utsname.h>

int main(void)
{
	struct utsname names;
	struct sysinfo info;
	unsigned char bytes[64];

	CHECK(uname, (&names), "uname({sysname=\"Linux\", nodename=\"%s\", ...})", names.nodename);
	CHECK(uname, (UNMAPPED), "uname(0x1000)");
	CHECK(sysinfo, (&info), "sysinfo({uptime=%ld, loads=[%lu, %lu, %lu], totalram=%lu, freeram=%lu, sharedram=%lu, bufferram=%lu, totalswap=%lu, freeswap=%lu, procs=%u, totalhigh=0, freehigh=0, mem_unit=1})",
	      info.uptime, info.loads[0], info.loads[1], info.loads[2], info.totalram, info.freeram, info.sharedram, info.bufferram, info.totalswap, info.freeswap, info.procs);
	CHECK(sysinfo, (NULL), "sysinfo(NULL)");
	CHECK(getrandom, (bytes, 2, 1), "getrandom(\"\\x%02x\\x%02x\", 2, GRND_NONBLOCK)", bytes[0], bytes[1]);
	CHECK(getrandom, (bytes, 64, 0), "getrandom(\"\\x<*>\"..., 64, 0)");
	CHECK(getrandom, (bytes, 0, 0), "getrandom(\"\", 0, 0)");
	CHECK(getrandom, (UNMAPPED, 1, 15), "getrandom(0x1000, 1, GRND_NONBLOCK|GRND_RANDOM|GRND_INSECURE|0x8)");
	CHECK(_sysctl, (1), "_sysctl(0x1)");
	CHECK(nfsservctl, (1, 2, 3), "nfsservctl(0x1, 0x2, 0x3)");
	CHECK(getpmsg, (1, 2, 3, 4, 5), "getpmsg(0x1, 0x2, 0x3, 0x4, 0x5)");
	CHECK(putpmsg, (1, 2, 3, 4, 5), "putpmsg(0x1, 0x2, 0x3, 0x4, 0x5)");
	CHECK(afs_syscall, (1, 2, 3, 4, 5), "afs_syscall(0x1, 0x2, 0x3, 0x4, 0x5)");
	CHECK(tuxcall, (1, 2, 3), "tuxcall(0x1, 0x2, 0x3)");
	CHECK(security, (1, 2, 3), "security(0x1, 0x2, 0x3)");
	CHECK(vserver, (1, 2, 3, 4, 5), "vserver(0x1, 0x2, 0x3, 0x4, 0x5)");
	CHECK(epoll_ctl_old, (1, 2, 3, 4), "epoll_ctl_old(0x1, 0x2, 0x3, 0x4)");
	CHECK(epoll_wait_old, (1, 2, 3, 4), "epoll_wait_old(0x1, 0x2, 0x3, 0x4)");
	CHECK(lookup_dcookie, (1, NULL, 3), "lookup_dcookie(1, NULL, 3)");
}
