"""Run by `./dev package`, in the root of the checkout. Prints the paths of what it has made.

With --debug it packs the tests' build, which is much quicker to make.
"""

import gzip
import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from .image import write_image
from .notices import Work, crates, notices, output, standard_library, standard_library_notices, system_libraries
from .rpm import write_rpm

DOCUMENTS = ["README.md", "ARCHITECTURE.md", "CONTRIBUTING.md", "LICENSE-*", "docs/**/*", "examples/**/*"]

CONTROL = """\
Package: sysbeam
Version: {version}
Architecture: {architecture}
Maintainer: The sysbeam project
Installed-Size: {kilobytes}
Suggests: clang
Built-Using: {sources}
Section: devel
Priority: optional
Description: Linux system-call tracer with strace's detail, on eBPF
 sysbeam takes the options of perf trace or of strace, counts every event that
 it loses, runs BPF scripts, and records to perf.data. Only scripts in C need
 clang.
"""

COPYRIGHT = """\
sysbeam is under the MIT licence or Apache-2.0, as you choose, and its BPF programs
are also under GPL-2.0: see LICENSE-MIT, LICENSE-APACHE and LICENSE-GPL-2.0.
THIRD-PARTY lists the other works in the binary, with their licences, and
THIRD-PARTY-RUST.html those in Rust's standard library.
"""


def files_in(tree: Path) -> list[Path]:
    return sorted(path.relative_to(tree) for path in tree.rglob("*") if path.is_file())


def copy(source: Path, destination: Path, mode: int = 0o644) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, destination)
    destination.chmod(mode)


def build_static(profile: str) -> None:
    # Only the last crate needs the flag, so the others are shared with `cargo build`.
    command = f"cargo rustc --profile {profile} --locked -p sysbeam --bin sysbeam -- -C target-feature=+crt-static"
    arguments = command.split()
    if output("pkg-config", "--modversion", "libelf") == "0.192":
        arguments += ["-C", f"link-arg={Path(__file__).resolve().with_name('search_tree.c')}"]
    subprocess.run(arguments, check=True, stdout=sys.stderr)


def fill_prefix(prefix: Path, binary: Path, works: list[Work]) -> None:
    """Lays out what goes below /usr or /usr/local."""
    copy(binary, prefix / "bin/sysbeam", 0o755)
    subprocess.run([prefix / "bin/sysbeam", "--write-help", prefix / "share"], check=True)
    documents = prefix / "share/doc/sysbeam"
    for path in (path for pattern in DOCUMENTS for path in Path().glob(pattern) if path.is_file()):
        copy(path, documents / path)
    (documents / "copyright").write_text(COPYRIGHT)
    (documents / "THIRD-PARTY").write_text(notices(works), encoding="utf-8")
    copy(standard_library_notices(), documents / "THIRD-PARTY-RUST.html")


def write_tarball(prefix: Path, path: Path) -> None:
    def as_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid, member.uname, member.gname = 0, 0, "root", "root"
        return member

    # It lists no folders, so that unpacking leaves the owners and modes in /usr/local alone.
    with tarfile.open(path, "w:gz") as archive:
        for file in files_in(prefix):
            archive.add(prefix / file, f"{path.name.removesuffix('.tar.gz')}/{file}", filter=as_root)


def write_deb(root: Path, folder: Path, version: str, libraries: list[Work], xz_level: int) -> Path:
    """Changes `root` to Debian's layout."""
    (root / "usr/share/zsh/site-functions").rename(root / "usr/share/zsh/vendor-completions")
    for page in list(root.glob("usr/share/man/man1/*.1")):
        page.with_suffix(".1.gz").write_bytes(gzip.compress(page.read_bytes(), mtime=0))
        page.unlink()
    contents = {file: (root / file).read_bytes() for file in files_in(root)}
    architecture = output("dpkg", "--print-architecture")
    control = CONTROL.format(
        version=version,
        architecture=architecture,
        kilobytes=sum(len(data) // 1024 + 1 for data in contents.values()),
        sources=", ".join(f"{library.name} (= {library.version})" for library in libraries),
    )
    (root / "DEBIAN").mkdir()
    (root / "DEBIAN/control").write_text(control)
    sums = (f"{hashlib.md5(data).hexdigest()}  {file}\n" for file, data in contents.items())
    (root / "DEBIAN/md5sums").write_text("".join(sums))
    path = folder / f"sysbeam_{version}_{architecture}.deb"
    output("dpkg-deb", "--root-owner-group", "-Zxz", f"-z{xz_level}", "--build", str(root), str(path))
    return path


def main() -> None:
    if not shutil.which("dpkg-deb"):
        sys.exit("package: this needs Debian or Ubuntu, whose libraries it links in; elsewhere use cargo install")
    libraries = system_libraries()
    works = [*libraries, standard_library(), *crates()]
    for path in [standard_library_notices(), *(path for work in works for path in work.texts)]:
        if not path.exists():
            sys.exit(f"package: the licence {path} is missing; install its package again, with its documents")
    metadata = json.loads(output("cargo", "metadata", "--no-deps", "--format-version=1"))
    version = next(crate["version"] for crate in metadata["packages"] if crate["name"] == "sysbeam")
    target = Path(metadata["target_directory"])
    is_debug = sys.argv[1:] == ["--debug"]
    build_static("dev" if is_debug else "release")
    built = target / ("debug" if is_debug else "release")

    os.umask(0o022)
    folder = built / "dist" if is_debug else target / "dist"
    folder.mkdir(exist_ok=True)
    tarball = folder / f"sysbeam-{version}-{platform.machine()}-linux.tar.gz"
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        root = Path(scratch, "root")
        fill_prefix(root / "usr", built / "sysbeam", works)
        write_tarball(root / "usr", tarball)
        rpm = write_rpm(root, folder, version)
        image = write_image(root, folder / f"sysbeam-{version}-{platform.machine()}-oci.tar", version)
        print(tarball, write_deb(root, folder, version, libraries, 0 if is_debug else 6), rpm, image, sep="\n")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"package: `{' '.join(map(str, error.cmd))}` failed")
