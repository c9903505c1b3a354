"""Scratch servers on loopback: PostgreSQL and Redis for `--store`, and `fanout gateway`."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

KINDS = ["file", "postgres", "redis"]
# PostgreSQL refuses to run as root.
USER = 65534 if os.getuid() == 0 else None


def program(name: str) -> str:
    """Debian keeps PostgreSQL's programs off the PATH."""
    return str(next(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), name))


@contextmanager
def store(kind: str, fanout: str) -> Iterator[tuple[str, int | None]]:
    """An empty store's place, and its server's process id. Servers have their default settings."""
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        if kind == "file":
            yield folder, None
            return
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
        probe.close()
        if USER:
            shutil.chown(folder, USER)
        if kind == "postgres":
            initdb = [program("initdb"), "-D", "data", "-U", "u", "--no-sync", "--no-locale"]
            subprocess.run(initdb, cwd=folder, user=USER, check=True, capture_output=True)
            command = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]
            place = f"postgres://u@127.0.0.1:{port}/postgres"
        else:
            command = ["redis-server", "--bind", "127.0.0.1", "--port", port]
            place = f"redis://127.0.0.1:{port}"
        quiet = subprocess.DEVNULL
        with subprocess.Popen(command, cwd=folder, user=USER, stdout=quiet, stderr=quiet) as server:
            try:
                while subprocess.call(
                    [fanout, "runs", "--store", place], stdout=quiet, stderr=quiet
                ):
                    assert server.poll() is None, f"{command} ended"
                    time.sleep(0.1)
                yield place, server.pid
            finally:
                server.terminate()


@contextmanager
def gateway(fanout: str, scenario: str) -> Iterator[str]:
    """The URL of a gateway that serves `scenario`, which is saved in the working folder."""
    Path("gateway.toml").write_text(scenario)
    command = [fanout, "gateway", "gateway.toml", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        assert server.stdout
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.kill()
