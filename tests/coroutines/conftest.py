"""Servers with waits that are known."""

import contextlib
import shutil
import socket
from pathlib import Path

import pytest

from harness import find_host, started, wait_until

HERE = Path(__file__).parent


class Nginx:
    def __init__(self, process, folder):
        self.pid = process.pid
        self.path = folder / "nginx.socket"

    def send(self, path):
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(str(self.path))
        connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        return connection

    def get(self, path):
        with self.send(path) as connection, connection.makefile() as answer:
            return answer.read().partition("\n\n")[2]


@pytest.fixture
def start_nginx(public_path):
    """Starts nginx after the given words, and gives it once a worker answers."""
    executable, variables = find_host("nginx")
    root = executable.parents[1]
    shutil.copytree(root / "share/lua/5.1", public_path / "lua")
    shutil.copy(HERE / "handlers.lua", public_path)
    (public_path / "modules").symlink_to(root / "lib/nginx/modules")
    (public_path / "nginx.conf").write_text((HERE / "nginx.conf").read_text().replace("@FOLDER@", str(public_path)))
    with contextlib.ExitStack() as stack:
        def start(*prefix):
            command = [*prefix, executable, "-p", f"{public_path}/", "-c", "nginx.conf", "-e", "error.log"]
            server = Nginx(stack.enter_context(started(command, env=variables)), public_path)
            wait_until((public_path / "nginx.pid").exists, "nginx")
            assert server.get("/waited")
            return server

        yield start
