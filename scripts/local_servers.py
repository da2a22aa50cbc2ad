"""Throwaway PostgreSQL and Redis servers on free loopback ports, for the tests and the benchmark."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class NotInstalledError(Exception):
    pass


def program(name: str, package: str) -> str:
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, debian)]))
    if found is None:
        raise NotInstalledError(f"{name} is not installed (Debian: apt-get install {package})")
    return found


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def postgres(*settings: str) -> Iterator[int]:
    """Yield the port of a server that trusts the user `postgres`. Settings are `name=value`."""
    initdb, pg_ctl = program("initdb", "postgresql"), program("pg_ctl", "postgresql")
    owner = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="workaudit-pg-") as home:
        if owner:
            shutil.chown(home, owner)

        def call(*command: str) -> None:
            subprocess.run(
                [*command, "-D", f"{home}/data"], user=owner, cwd=home, check=True, stdout=subprocess.DEVNULL
            )

        call(initdb, "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        local = (f"port={port}", "listen_addresses=127.0.0.1", f"unix_socket_directories={home}")
        options = " ".join(f"-c {setting}" for setting in (*local, *settings))
        call(pg_ctl, "start", "--wait", "--log", f"{home}/log", "--options", options)
        try:
            yield port
        finally:
            call(pg_ctl, "stop", "--mode=immediate")


@contextmanager
def redis() -> Iterator[int]:
    """Yield the port of a server that saves nothing."""
    port = free_port()
    command = [program("redis-server", "redis-server"), "--bind", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen([*command, "--save", ""], stdout=subprocess.DEVNULL) as server:
        try:
            for _ in range(500):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.02)
            yield port
        finally:
            server.kill()
