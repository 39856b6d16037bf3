// options: -v
/* Requests of drivers, on a descriptor that is none of theirs. */
#include "check.h"
#include <linux/btrfs.h>
#include <linux/dm-ioctl.h>
#include <linux/input.h>
#include <linux/loop.h>
#include <linux/nvme_ioctl.h>
#include <linux/rtc.h>
#include <linux/userfaultfd.h>
#include <linux/videodev2.h>
#include <scsi/sg.h>

int main(void)
{
	struct nvme_user_io io = { .opcode = 2, .nblocks = 7 };
	struct rtc_time time = { 1, 2, 3, 4, 5, 126 };
	struct uffdio_range range = { 0x1000, 0x2000 };
	struct loop_info64 loop = { .lo_offset = 512, .lo_flags = LO_FLAGS_AUTOCLEAR, .lo_file_name = "disk" };
	struct { struct dm_ioctl header; struct dm_target_spec target; char parameters[8]; } table = {
		{ { 4 }, sizeof table, sizeof table.header, 2, .name = "root" }, { 0, 8, 0, 48, "crypt" }, "key"
	};
	struct v4l2_ext_control control = { V4L2_CID_RDS_TX_PS_NAME, 2, .string = "on" };
	struct v4l2_ext_controls controls = { .ctrl_class = V4L2_CTRL_CLASS_FM_TX, .count = 1, .controls = &control };
	struct sg_io_hdr command = { 'S', SG_DXFER_TO_DEV, 1, .dxfer_len = 2, .dxferp = "\1\2", .cmdp = (void *)"\x2a" };
	uint64_t sources[] = { 5, 300 };
	struct btrfs_ioctl_send_args send = { 1, 2, (void *)sources };

	CHECK(ioctl, (-1, NVME_IOCTL_SUBMIT_IO, &io), "ioctl(-1, NVME_IOCTL_SUBMIT_IO, \"\\x02\\x00\\x00\\x00\\x07\\x00<*>\"...)");
	CHECK(ioctl, (-1, RTC_SET_TIME, &time),
	      "ioctl(-1, RTC_SET_TIME, {tm_sec=1, tm_min=2, tm_hour=3, tm_mday=4, tm_mon=5, tm_year=126, tm_wday=0, tm_yday=0, tm_isdst=0})");
	CHECK(ioctl, (-1, UFFDIO_WAKE, &range), "ioctl(-1, UFFDIO_WAKE, {start=0x1000, len=0x2000})");
	CHECK(ioctl, (-1, LOOP_SET_STATUS64, &loop),
	      "ioctl(-1, LOOP_SET_STATUS64, {<*>, lo_offset=0x200, <*>, lo_flags=LO_FLAGS_AUTOCLEAR, lo_file_name=\"disk\", <*>})");
	CHECK(ioctl, (-1, DM_TABLE_LOAD, &table),
	      "ioctl(-1, DM_TABLE_LOAD, [{version=[4, 0, 0], data_size=360, data_start=312, name=\"root\", target_count=2, flags=0}, "
	      "{sector_start=0, length=8, target_type=\"crypt\", string=\"key\"}, ??? /* misplaced struct dm_target_spec */])");
	CHECK(ioctl, (-1, VIDIOC_G_EXT_CTRLS, &controls),
	      "ioctl(-1, VIDIOC_G_EXT_CTRLS, {ctrl_class=V4L2_CTRL_CLASS_FM_TX, count=1, "
	      "controls=[{id=V4L2_CID_RDS_TX_PS_NAME, size=2, string=\"on\"}], error_idx=0})");
	CHECK(ioctl, (-1, SG_IO, &command),
	      "ioctl(-1, SG_IO, {interface_id='S', dxfer_direction=SG_DXFER_TO_DEV, cmd_len=1, cmdp=\"\\x2a\", <*>, "
	      "dxferp=\"\\x01\\x02\", status=0, <*>})");
	CHECK(ioctl, (-1, BTRFS_IOC_SEND, &send),
	      "ioctl(-1, BTRFS_IOC_SEND, {send_fd=1, clone_sources_count=2, clone_sources=[BTRFS_FS_TREE_OBJECTID, 300], parent_root=0, flags=0})");
	CHECK(ioctl, (-1, EVIOCGNAME(256), UNMAPPED), "ioctl(-1, EVIOCGNAME(256), 0x1000)");
}
