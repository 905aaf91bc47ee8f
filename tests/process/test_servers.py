"""What happens to a server over its life: nginx, on the loopback interface."""

import contextlib
import os
import shutil
import signal
import socket
import urllib.request

import pytest
from harness import LJPROF, Capture, find_host, started, wait_until
from harness.programs import WORK

CONFIGURATION = """
    load_module {modules}/ndk_http_module.so;
    load_module {modules}/ngx_http_lua_module.so;
    pid nginx.pid;
    events {{}}
    http {{
        access_log off;
        client_body_temp_path temp; fastcgi_temp_path temp; proxy_temp_path temp;
        scgi_temp_path temp; uwsgi_temp_path temp;
        lua_package_path "${{prefix}}lua/?.lua;;";
        server {{
            listen 127.0.0.1:{port};
            location / {{ content_by_lua_file serve.lua; }}
        }}
    }}
"""


class Nginx:
    def __init__(self, folder, handler):
        executable, self.variables = find_host("nginx")
        root = executable.parents[1]
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.folder = folder
        self.executable = folder / "nginx"
        shutil.copy(executable, self.executable)
        shutil.copytree(root / "share/lua/5.1", folder / "lua")
        (folder / "serve.lua").write_text(handler)
        (folder / "nginx.conf").write_text(CONFIGURATION.format(modules=root / "lib/nginx/modules", port=self.port))
        # The libraries of the test's nginx are not installed, so its upgrade needs their path.
        self.command = [self.executable, "-p", f"{folder}/", "-c", "nginx.conf", "-e", "error.log",
                        "-g", "env LD_LIBRARY_PATH;"]  # fmt: skip
        self.masters = []

    def await_new_master(self):
        def new_master():
            with contextlib.suppress(FileNotFoundError, ValueError):
                pid = int((self.folder / "nginx.pid").read_text())
                return pid not in self.masters and pid

        self.masters.append(wait_until(new_master, "nginx's master"))

    def get(self, path=""):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return int(opener.open(f"http://127.0.0.1:{self.port}/{path}").read())

    def upgrade(self):
        os.replace(shutil.copy(self.executable, self.folder / "new"), self.executable)
        os.kill(self.masters[-1], signal.SIGUSR2)
        self.await_new_master()
        os.kill(self.masters.pop(0), signal.SIGQUIT)
        wait_until(lambda: not (self.folder / "nginx.pid.oldbin").exists(), "the old master's end")

    @contextlib.contextmanager
    def running(self, *options):
        with started([LJPROF, "record", *options, "--", *self.command], env=self.variables, cwd=self.folder) as process:
            try:
                self.await_new_master()
                yield
            finally:
                for master in self.masters:
                    os.kill(master, signal.SIGTERM)
            assert process.wait() == 0


@pytest.mark.parametrize("paused", [False, True], ids=["record", "attach"])
def test_nginx_is_followed_through_its_binary_upgrade(public_path, paused):
    nginx = Nginx(public_path, WORK + "work(0.2) ngx.say(ngx.worker.pid())")
    with contextlib.ExitStack() as stack:
        with nginx.running(*["--paused"] * paused):
            if paused:
                command = [LJPROF, "record", "--sampler", "agent", "-p", nginx.masters[0]]
                recorder = stack.enter_context(started(command, cwd=public_path))
                assert "recording process" in recorder.stderr.readline()
            workers = [nginx.get()]
            nginx.upgrade()
            workers.append(nginx.get())
        assert not paused or recorder.wait() == 0
    capture = Capture(public_path / "ljprof.data")
    assert workers[0] != workers[1]
    assert all(capture.stacks("--pid", worker).under("work") > 100 for worker in workers)


def test_rotated_captures_hold_nginx_s_workers_from_before_and_after_its_binary_upgrade(public_path):
    nginx = Nginx(public_path, WORK + "work(0.2) ngx.say(ngx.worker.pid())")

    def await_rotation():
        count = len(list(public_path.glob("ljprof-*.data")))
        wait_until(lambda: len(list(public_path.glob("ljprof-*.data"))) > count, "another capture")

    with nginx.running("--rotate", 0.3):
        workers = [nginx.get()]
        nginx.upgrade()
        await_rotation()
        workers.append(nginx.get())
    first, *others = sorted(public_path.glob("ljprof-*.data"))
    assert workers[0] != workers[1]
    assert all(Capture(first).stacks("--pid", worker, *others).under("work") > 100 for worker in workers)


def test_sockets_that_wait_for_their_finalizer_are_not_live(public_path):
    nginx = Nginx(public_path, """
        if not package.loaded.heap then package.loaded.heap = ("x"):rep(2e6) end
        local function call()
          local socket = ngx.socket.tcp()
          socket:connect("unix:" .. ngx.config.prefix() .. "nobody.socket")
          socket:close()
        end
        for _ = 1, 100 do call() end
        ngx.say(0)
    """)
    with nginx.running("--mode", "alloc", "--alloc-interval", 4096, "--buffer-size", 4096):
        for _ in range(150):
            nginx.get()
    capture = Capture(public_path / "ljprof.data")
    live = capture.stacks("--live")
    assert capture.stacks().under("call") > 1e7 and live.total() > 1.9e6
    assert live.under("call") < 5e4
