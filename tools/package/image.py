"""Writes an OCI image archive without a container engine: `python3 -m package.image ROOT ARCHIVE VERSION`."""

import gzip
import hashlib
import io
import json
import platform
import sys
import tarfile
from pathlib import Path

MEDIA = "application/vnd.oci.image"
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
# For the spool, which a slow output needs.
SCRATCH_FOLDERS = ["tmp", "var/tmp"]


def add(archive: tarfile.TarFile, name: str, data: bytes | None, mode: int = 0o644) -> None:
    """Adds a file, or without data a folder. It is root's and has no date, so equal inputs give equal images."""
    member = tarfile.TarInfo(name)
    member.mode, member.size = mode, len(data or b"")
    member.type = tarfile.DIRTYPE if data is None else tarfile.REGTYPE
    archive.addfile(member, io.BytesIO(data or b""))


def layer_of(root: Path) -> bytes:
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        for path in sorted(root.rglob("*")):
            data = None if path.is_dir() else path.read_bytes()
            add(archive, str(path.relative_to(root)), data, 0o755 if path.stat().st_mode & 0o100 else 0o644)
        add(archive, "var", None, 0o755)
        for name in SCRATCH_FOLDERS:
            add(archive, name, None, 0o1777)
    return layer.getvalue()


def digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def blob_path(data: bytes) -> str:
    return f"blobs/{digest(data).replace(':', '/')}"


def descriptor(kind: str, data: bytes) -> dict[str, object]:
    return {"mediaType": f"{MEDIA}.{kind}", "digest": digest(data), "size": len(data)}


def encode(value: object) -> bytes:
    return json.dumps(value).encode()


def write_image(root: Path, path: Path, version: str) -> Path:
    """`root` has the image's files, /usr/bin/sysbeam among them."""
    name = f"localhost/sysbeam:{version}"
    system = {"architecture": ARCHITECTURES[platform.machine()], "os": "linux"}
    plain = layer_of(root)
    layer = gzip.compress(plain, compresslevel=6, mtime=0)
    settings = {
        "Entrypoint": ["/usr/bin/sysbeam"],
        "Env": ["PATH=/usr/bin"],
        "Labels": {"org.opencontainers.image.title": "sysbeam", "org.opencontainers.image.version": version},
    }
    config = encode({**system, "config": settings, "rootfs": {"type": "layers", "diff_ids": [digest(plain)]}})
    parts = {"config": descriptor("config.v1+json", config), "layers": [descriptor("layer.v1.tar+gzip", layer)]}
    manifest = encode({"schemaVersion": 2, "mediaType": f"{MEDIA}.manifest.v1+json", **parts})
    names = {"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name}
    entry = descriptor("manifest.v1+json", manifest) | {"platform": system, "annotations": names}
    files = {
        "oci-layout": encode({"imageLayoutVersion": "1.0.0"}),
        "index.json": encode({"schemaVersion": 2, "mediaType": f"{MEDIA}.index.v1+json", "manifests": [entry]}),
        # `docker load` reads only this one, unless it keeps its images in containerd.
        "manifest.json": encode([{"Config": blob_path(config), "RepoTags": [name], "Layers": [blob_path(layer)]}]),
        **{blob_path(blob): blob for blob in (manifest, config, layer)},
    }
    with tarfile.open(path, "w") as archive:
        for folder in ("blobs", "blobs/sha256"):
            add(archive, folder, None, 0o755)
        for file, data in files.items():
            add(archive, file, data)
    return path


if __name__ == "__main__":
    write_image(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
