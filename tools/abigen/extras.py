"""Constants that are part of the ABI but missing from the UAPI headers."""

import re
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path

from . import evaluate
from .clang import make_stubs
from .model import TARGETS, Constant, Failure
from .scan import ENUM, enumerators

# A file of the kernel source, and the names to take from it. The definitions are cut out and
# compiled on their own, so list the names that they use too. #if is not followed: the first
# definition of a name wins, and a UAPI header wins over all of these.
EXTRAS = {
    "include/linux/socket.h": "AF_* PF_* MSG_* SOL_* SCM_* SOMAXCONN",
    "include/linux/net.h": "SOCK_STREAM SOCK_DGRAM SOCK_RAW SOCK_RDM SOCK_SEQPACKET SOCK_DCCP"
    " SOCK_PACKET SOCK_TYPE_MASK SOCK_CLOEXEC SOCK_NONBLOCK SHUT_*",
    "include/net/af_ieee802154.h": "IEEE802154_ADDR_* IEEE802154_PANID_BROADCAST",
    "include/net/bluetooth/bluetooth.h": "BTPROTO_* BDADDR_BREDR BDADDR_LE_* BT_SECURITY BT_DEFER_SETUP"
    " BT_FLUSHABLE BT_POWER BT_CHANNEL_POLICY BT_VOICE BT_SNDMTU BT_RCVMTU BT_PHY BT_MODE BT_PKT_STATUS"
    " BT_ISO_QOS BT_CODEC BT_ISO_BASE",
    "include/net/bluetooth/hci_sock.h": "HCI_CHANNEL_*",
    "include/net/bluetooth/l2cap.h": "L2CAP_PSM_* L2CAP_CID_*",
    "include/net/iucv/af_iucv.h": "SO_IPRMDATA_MSG SO_MSGLIMIT SO_MSGSIZE",
    "include/net/if_inet6.h": "IF_RA_* IF_RS_SENT IF_READY",
    "include/net/tcp_states.h": "TCP_* TCPF_*",
    "include/linux/ata.h": "ATA_CMD_*",
    "include/linux/crypto.h": "CRYPTO_ALG_KERN_DRIVER_ONLY",
    "include/linux/errno.h": "E*",
    "include/linux/fs.h": "MNT_FORCE MNT_DETACH MNT_EXPIRE UMOUNT_NOFOLLOW",
    "include/linux/fs_dirent.h": "DT_*",
    "include/linux/key.h": "KEY_POS_* KEY_USR_* KEY_GRP_* KEY_OTH_*",
    "include/linux/posix-timers_types.h": "CPUCLOCK_* CLOCKFD*",
    "include/linux/splice.h": "SPLICE_F_*",
    "include/linux/stat.h": "UTIME_*",
    "include/linux/statfs.h": "ST_*",
    "include/linux/swap.h": "SWAP_FLAG_*",
    "include/linux/syslog.h": "SYSLOG_ACTION_*",
    "include/scsi/scsi.h": "SCSI_IOCTL_*",
    "include/scsi/scsi_ioctl.h": "SCSI_IOCTL_*",
    "include/scsi/sg.h": "SG_*",
    # The UAPI header takes this one's value from libc.
    "include/uapi/linux/sctp.h": "SCTP_EOF",
    # These share their numbers with other drivers' requests.
    "drivers/gpu/drm/vmwgfx/vmwgfx_drv.c": "DRM_IOCTL_VMW_*",
    "net/nfc/llcp.h": "LLCP_SAP_*",
    "fs/afs/afs_cm.h": "CM_SERVICE",
    "fs/afs/afs_vl.h": "YFS_VL_SERVICE",
    "fs/afs/protocol_yfs.h": "YFS_FS_SERVICE YFS_CM_SERVICE",
    "net/smc/smc.h": "SMC_ACTIVE SMC_INIT SMC_CLOSED SMC_LISTEN SMC_*WAIT* SMC_PROCESSABORT"
    " SMCPROTO_*",
    "net/smc/smc_clc.h": "SMC_CLC_DECL_*",
    "net/smc/smc_core.h": "SMC_CLNT SMC_SERV",
    "ipc/shm.c": "SHM_DEST SHM_LOCKED",
    "ipc/mqueue.c": "MQUEUE_MAGIC",
    "fs/btrfs/fs.h": "BTRFS_COMPRESS_*",
    "fs/fuse/control.c": "FUSE_CTL_SUPER_MAGIC",
    "fs/jfs/jfs_incore.h": "JFS_SUPER_MAGIC",
    "fs/orangefs/protocol.h": "ORANGEFS_SUPER_MAGIC",
    "fs/ubifs/ubifs.h": "UBIFS_SUPER_MAGIC",
    "fs/vboxsf/super.c": "VBOXSF_SUPER_MAGIC",
    "tools/include/nolibc/unistd.h": "F_OK R_OK W_OK X_OK",
}

# The UAPI headers whose constants those definitions use.
_CONTEXT = ["linux/fcntl.h", "linux/stat.h", "drm/vmwgfx_drm.h"]


def constants(include: Path, source: Path) -> list[Constant]:
    """Evaluates EXTRAS."""
    with tempfile.TemporaryDirectory() as scratch:
        make_stubs(include, [include / "linux/if.h"], Path(scratch, "stubs"))
        for file, patterns in EXTRAS.items():
            path = Path(scratch, "excerpts", file)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(_excerpt((source / file).read_text(errors="replace"), patterns.split()))
        headers = [[*_CONTEXT, *EXTRAS]] * len(TARGETS)
        found = evaluate.constants(include, Path(scratch), headers)
    for file, patterns in EXTRAS.items():
        for pattern in patterns.split():
            if not any(fnmatchcase(constant.name, pattern) for constant in found):
                raise Failure(f"{file} gives no {pattern}; correct EXTRAS in {__file__}")
    return [
        constant
        for constant in found
        if _matches(constant.name, EXTRAS.get(constant.header, "").split())
    ]


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _excerpt(text: str, patterns: list[str]) -> str:
    """Cuts the matching macros, and the enums with a matching member, out of C source."""
    text = re.sub(r"/\*.*?\*/|//[^\n]*", " ", text.replace("\\\n", ""), flags=re.S)
    parts = [
        (enum.start(), f"enum {{{enum[1]}}};\n")
        for enum in ENUM.finditer(text)
        if any(_matches(name, patterns) for _, name in enumerators(enum[1]))
    ]
    parts += [
        (define.start(), f"#ifndef {define[1]}\n{define[0]}\n#endif\n")
        for define in re.finditer(r"^[ \t]*#[ \t]*define[ \t]+(\w+).*", text, re.M)
        if _matches(define[1], patterns)
    ]
    return "".join(part for _, part in sorted(parts))
