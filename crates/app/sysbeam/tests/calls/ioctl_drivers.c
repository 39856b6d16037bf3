// options: -v
/* Requests of drivers, on a descriptor that is none of theirs. */
#include "check.h"
#include <linux/input.h>
#include <linux/loop.h>
#include <linux/nvme_ioctl.h>
#include <linux/rtc.h>
#include <linux/userfaultfd.h>

int main(void)
{
	struct nvme_user_io io = { .opcode = 2, .nblocks = 7 };
	struct rtc_time time = { 1, 2, 3, 4, 5, 126 };
	struct uffdio_range range = { 0x1000, 0x2000 };
	struct loop_info64 loop = { .lo_offset = 512, .lo_flags = LO_FLAGS_AUTOCLEAR, .lo_file_name = "disk" };

	CHECK(ioctl, (-1, NVME_IOCTL_SUBMIT_IO, &io), "ioctl(-1, NVME_IOCTL_SUBMIT_IO, \"\\x02\\x00\\x00\\x00\\x07\\x00<*>\"...)");
	CHECK(ioctl, (-1, RTC_SET_TIME, &time),
	      "ioctl(-1, RTC_SET_TIME, {tm_sec=1, tm_min=2, tm_hour=3, tm_mday=4, tm_mon=5, tm_year=126, tm_wday=0, tm_yday=0, tm_isdst=0})");
	CHECK(ioctl, (-1, UFFDIO_WAKE, &range), "ioctl(-1, UFFDIO_WAKE, {start=0x1000, len=0x2000})");
	CHECK(ioctl, (-1, LOOP_SET_STATUS64, &loop),
	      "ioctl(-1, LOOP_SET_STATUS64, {<*>, lo_offset=0x200, <*>, lo_flags=LO_FLAGS_AUTOCLEAR, lo_file_name=\"disk\", <*>})");
	CHECK(ioctl, (-1, EVIOCGNAME(256), UNMAPPED), "ioctl(-1, EVIOCGNAME(256), 0x1000)");
}
