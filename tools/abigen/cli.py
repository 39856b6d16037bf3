"""The command line."""

import argparse
import fnmatch
import signal
import sys
from pathlib import Path

from . import database, inputs, mentions, output
from .model import Constant, Failure

_DESCRIPTION = """\
Writes crates/model/abi/generated: the tables of calls, their arguments, error numbers, signals and
ioctl requests, the structures of those requests, the generic netlink families, and the constants that
each description in crates/model/abi/describe mentions.
Run it after editing a description."""

_EPILOG = """\
The first run for a kernel release needs clang, and root on x86_64 to read tracefs. Its results
and both folders are remembered in ~/.cache/sysbeam, so later runs are quick and need no options.
Every run needs PyYAML (python3-yaml).
To add a constant that the UAPI headers lack, extend EXTRAS in tools/abigen/extras.py.

The inputs must be at least as new as the first line of crates/model/abi/generated/calls.tsv says.
Debian's linux-libc-dev covers all architectures, and its unstable or experimental has the newest:
  apt-get download linux-libc-dev linux-source-X.Y
  dpkg-deb -x linux-libc-dev_*.deb uapi
  dpkg-deb -x linux-source-*.deb package && tar xf package/usr/src/linux-source-*.tar.xz
  tools/generate-abi --headers uapi/usr --source linux-source-X.Y"""


def main() -> int:
    """Runs the generator and returns its exit status."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    parser = argparse.ArgumentParser(
        description=_DESCRIPTION,
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--headers", metavar="DIR", help="usr of an unpacked linux-libc-dev (or $SYSBEAM_HEADERS)"
    )
    parser.add_argument(
        "--source", metavar="DIR", help="the kernel source (or $SYSBEAM_KERNEL_SOURCE)"
    )
    parser.add_argument(
        "--find",
        metavar="GLOB",
        nargs="+",
        help="write no files; print each matching constant, its value (x86_64, i386 and aarch64"
        " where they differ) and its header",
    )
    options = parser.parse_args()
    try:
        found = inputs.locate(options.headers, options.source)
        constants = database.load(found)
        if options.find:
            return _find(options.find, constants)
        output.generate(Path(__file__).resolve().parents[2] / "crates/model/abi", found, constants)
    except (Failure, OSError) as error:
        print(f"generate-abi: {error}", file=sys.stderr)
        return 1
    return 0


def _find(globs: list[str], constants: dict[str, Constant]) -> int:
    status = 0
    for glob in globs:
        names = fnmatch.filter(constants, glob)
        for name in names:
            print(*mentions.row(constants[name]), constants[name].header, sep="\t")
        if not names:
            print(f"generate-abi: no constant matches {glob}", file=sys.stderr)
            status = 1
    return status
