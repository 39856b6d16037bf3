"""Debian's Redis, nginx and PostgreSQL on loopback, each under its usual load generator."""

import re
import shutil
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

CONNECTIONS = "50"
SECONDS = "2"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Load:
    requests_a_second: float
    p99_milliseconds: float


def output(*words: str | Path) -> str:
    return subprocess.run(words, check=True, capture_output=True, text=True, cwd="/").stdout


class Server(ABC):
    """`command` runs it in the foreground, until SIGINT."""

    command: list[str]

    def __init__(self, root: Path, folder: Path) -> None:
        self.root, self.folder = root, folder
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = str(free.getsockname()[1])
        folder.mkdir()
        self.prepare()

    def fetch(self, package: str) -> str:
        return output(self.root / "tools/fetch-debian", package).strip()

    def is_ready(self) -> bool:
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", int(self.port))) == 0

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.is_ready():
            if time.monotonic() > deadline:
                raise SystemExit(f"{' '.join(self.command)} did not start")
            time.sleep(0.05)

    @abstractmethod
    def prepare(self) -> None:
        ...

    @abstractmethod
    def load(self) -> Load:
        ...


class Redis(Server):
    def prepare(self) -> None:
        self.run = self.fetch("redis-server")
        self.command = [self.run, "redis-server", "--bind", "127.0.0.1", "--port", self.port, "--save", ""]

    def load(self) -> Load:
        options = ["-h", "127.0.0.1", "-p", self.port, "-c", CONNECTIONS, "-n", "100000", "-t", "get", "--csv"]
        names, values = (line.replace('"', "").split(",") for line in output(self.run, "redis-benchmark", *options).splitlines())
        return Load(float(values[names.index("rps")]), float(values[names.index("p99_latency_ms")]))


class Nginx(Server):
    def prepare(self) -> None:
        (self.folder / "index.html").write_text("hello\n" * 100)
        paths = "".join(f"{kind}_temp_path .; " for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        site = f"server {{ listen 127.0.0.1:{self.port}; root .; }}"
        settings = f"daemon off; pid pid; events {{}} http {{ access_log off; {paths} {site} }}"
        (self.folder / "nginx.conf").write_text(settings)
        self.wrk = self.fetch("wrk")
        self.command = [self.fetch("nginx"), "nginx", "-p", str(self.folder), "-c", "nginx.conf", "-e", "stderr"]

    def load(self) -> Load:
        said = output(self.wrk, "wrk", "-t1", "-c", CONNECTIONS, "-d", SECONDS, "--latency", f"http://127.0.0.1:{self.port}/")
        if "Non-2xx" in said:
            raise SystemExit(f"nginx refuses the requests:\n{said}")
        [(p99, unit)], [rate] = re.findall(r" 99% +([\d.]+)(\w+)", said), re.findall(r"Requests/sec: +([\d.]+)", said)
        return Load(float(rate), float(p99) * {"us": 0.001, "ms": 1, "s": 1000}[unit])


class Postgres(Server):
    def prepare(self) -> None:
        # It refuses to run as root, and another user may not be able to reach the cache.
        shutil.copytree(Path(self.fetch("postgresql")).parent, self.folder / "programs", symlinks=True)
        shutil.chown(self.folder, 65534)
        self.run, data = [*NOBODY, str(self.folder / "programs/run")], str(self.folder / "data")
        self.address = ["-h", "127.0.0.1", "-p", self.port, "-U", "bench"]
        output(*self.run, "initdb", "--no-sync", "--no-locale", "-U", "bench", data)
        self.command = [*self.run, "postgres", "-D", data, "-h", "127.0.0.1", "-p", self.port, "-k", ""]
        with subprocess.Popen(self.command, stderr=subprocess.DEVNULL, cwd="/") as server:
            try:
                self.wait_until_ready()
                output(*self.run, "pgbench", *self.address, "-i", "postgres")
            finally:
                server.terminate()

    def is_ready(self) -> bool:
        return subprocess.run([*self.run, "pg_isready", "-q", *self.address], cwd="/").returncode == 0

    def load(self) -> Load:
        options = ["-S", "-n", "-c", CONNECTIONS, "-T", SECONDS, "-l", f"--log-prefix={self.folder}/latencies"]
        [rate] = re.findall(r"tps = ([\d.]+)", output(*self.run, "pgbench", *self.address, *options, "postgres"))
        [log] = self.folder.glob("latencies*")
        microseconds = sorted(int(line.split()[2]) for line in log.read_text().splitlines())
        log.unlink()
        return Load(float(rate), microseconds[len(microseconds) * 99 // 100] / 1000)


SERVERS: dict[str, type[Server]] = {"Redis": Redis, "nginx": Nginx, "PostgreSQL": Postgres}
