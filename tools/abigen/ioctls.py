"""The table of ioctl requests."""

import re
from collections.abc import Iterable

from .model import Constant, cells

# Requests that are plain numbers, from before _IOC: a header, and the names in it that may be one.
_PLAIN = {
    "asm-generic/ioctls.h": r"TC.*|TIOC.*|FIO.*",
    "asm-generic/sockios.h": r"FIO.*|SIOC.*",
    "linux/sockios.h": r"SIOC.*",
    "linux/kd.h": r"KD[A-Z].*|KIOC.*|[GP]IO_.*",
    "linux/vt.h": r"VT_.*",
    "linux/hdreg.h": r"HDIO_.*",
    "linux/cdrom.h": r"CDROM.*|DVD_(READ_STRUCT|WRITE_STRUCT|AUTH)",
    "linux/loop.h": r"LOOP_.*",
    "linux/fb.h": r"FBIO.*",
    "linux/lp.h": r"LP[A-Z]+",
    "linux/wireless.h": r"SIOC[GS]IW.*",
    "linux/if_tunnel.h": r"SIOC.*",
    "linux/if_bonding.h": r"BOND_.*_OLD",
    "linux/mroute.h": r"SIOC.*",
    "linux/mroute6.h": r"SIOC.*",
    "linux/x25.h": r"SIOC.*",
    "linux/phonet.h": r"SIOC.*",
    "linux/tipc.h": r"SIOC.*",
    "linux/kcm.h": r"SIOC.*",
    "linux/ppp-ioctl.h": r"SIOC.*",
    "include/scsi/sg.h": r"SG_(IO|[GS]ET_.*|EMULATED_HOST|SCSI_RESET|NEXT_CMD_LEN)",
    "include/scsi/scsi.h": r"SCSI_IOCTL_.*",
}

# A plain request has its driver's letter above the low byte, unlike the flags named like it.
_PLAIN_RANGE = range(0x100, 0x10000)

# Built with _IOC, but sent inside the buffer of BINDER_WRITE_READ, or through io_uring.
_NOT_REQUEST = re.compile(r"B[CR]_.*|BLOCK_URING_CMD_.*")

# Built with a driver's own macro, or as members of an enum.
_OWN_MACRO = re.compile(r"DRM_IOCTL_(ARMADA|NOVA|PVR|VMW)_.*")

# Second names of requests, and the names that protocols and devices give to private numbers.
_SECOND_NAME = re.compile(
    r"TIOCINQ|SIOCINQ|SIOCOUTQ|SIOCGSTAMP(NS)?|HDIO_DRIVE_CMD_AEB|CDROM_GET_UPC|DMA_BUF_SET_NAME"
    r"|PPPIOCGIDLE|PCITEST_LEGACY_IRQ|SNDRV_TIMER_IOCTL_TREAD|SNDCTL_DSP_SAMPLESIZE|__SNDRV_.*"
    r"|SOUND_PCM_(?!READ_|WRITE_FILTER).*|FD[GS]ETMEDIAPRM|FDDEFMEDIAPRM|BTRFS_IOC_[GS]ET_FSLABEL"
    r"|EXT4_IOC(32)?_[GS]ETVERSION_OLD|(BTRFS|EXFAT|F2FS|EXT4)_IOC_SHUTDOWN"
    r"|VIDIOC_SUBDEV_(.*STD|.*DV_TIMINGS.*|[GS]_EDID)"
)
_PRIVATE_RANGE = range(0x89E0, 0x8A00)


def requests(constants: Iterable[Constant]) -> list[list[str]]:
    """Lists the requests by name, with their codes on each target."""
    return sorted(
        [constant.name, *cells(v if v is None else v & 0xFFFFFFFF for v in constant.values)]
        for constant in constants
        if _is_request(constant)
    )


def _is_request(constant: Constant) -> bool:
    if _SECOND_NAME.fullmatch(constant.name):
        return False
    if constant.values[0] in _PRIVATE_RANGE:
        return constant.name.endswith("PRIVATE")
    if constant.encodes_request or _OWN_MACRO.fullmatch(constant.name):
        return not _NOT_REQUEST.fullmatch(constant.name)
    pattern = _PLAIN.get(constant.header)
    return (
        pattern is not None
        and re.fullmatch(pattern, constant.name) is not None
        and all(value is None or value in _PLAIN_RANGE for value in constant.values)
    )
