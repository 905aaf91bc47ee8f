"""What users install: a build from a git URL, and the Debian package."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, ROOT, Profiler, Stacks, ordinary_user, run

PROGRAM = """
    local function busy() local x = 1; for i = 1, 1e6 do x = (x * 31 + i) % 65521 end; return x end
    repeat busy() until os.clock() > 0.3
"""


def publish(repository):
    """Makes a git repository of the checkout as it is now, committed or not."""
    def left_out(folder, names):
        return [name for name in names if name in (".git", "node_modules") or Path(folder, name) == BUILD]

    shutil.copytree(ROOT, repository, ignore=left_out, symlinks=True)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "--all"], ["commit", "--message", "Publish"]):
        run([*git, *step])


@pytest.fixture(scope="module")
def shipped():
    """A folder with prefix/ and a .deb, built by clang (the other tests have gcc's). The source and build are gone."""
    with tempfile.TemporaryDirectory(prefix="ljprof-test-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        work = folder / "work"
        publish(work / "origin")
        run(["git", "clone", f"file://{work}/origin", work / "source"])
        run(["cmake", "-S", work / "source", "-B", work / "build", "-G", "Ninja", "-DLJPROF_WERROR=ON",
             "-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O1"], env={"CC": "clang"})
        run(["cmake", "--build", work / "build"], timeout=1200)
        run(["cmake", "--install", work / "build", "--prefix", folder / "prefix"], umask=0o022)
        run(["cpack", "-B", work / "packages"], cwd=work / "build")
        [package] = (work / "packages").glob("*.deb")
        package.rename(folder / "ljprof.deb")
        shutil.rmtree(work)
        yield folder


def assert_profiles(prefix, folder):
    """Records in each of the three ways, as an ordinary user."""
    ljprof = Profiler(folder, prefix / "bin/ljprof", prefix / "lib/libljprof.so", **ordinary_user())
    command = ["luajit", ljprof.script(PROGRAM)]
    inside = ljprof.script("""
        local ljprof = require("ljprof")
        assert(ljprof.start{ output = "inside.data" })
        dofile("app.lua")
        ljprof.stop()
    """, "inside.lua")
    paths = {"LUA_PATH": f"{prefix}/share/lua/5.1/?.lua;;"}
    run(["luajit", inside], env=paths, **ljprof.options)
    by_name = {"LD_PRELOAD": "libljprof.so", "LD_LIBRARY_PATH": prefix / "lib"}
    for capture in (ljprof.record(command), ljprof.preload(command, env=by_name), "inside.data"):
        stacks = Stacks.parse(ljprof.run("report", "--collapsed", capture).stdout)
        assert stacks.under("__libc_start_main", "<main>", "busy") > stacks.total() / 2


def test_an_install_from_git_works_without_its_source_and_build(shipped, public_path):
    assert_profiles(shipped / "prefix", public_path)
    assert (shipped / "prefix/include/ljprof/ljprof.h").is_file()
    assert "LJPROF-REPORT" in run(["mandoc", "-T", "ascii", shipped / "prefix/share/man/man1/ljprof-report.1"]).stdout


@pytest.mark.parametrize("name", ["moved", "my tools"])
def test_an_install_works_under_any_prefix(shipped, public_path, name):
    assert_profiles(shutil.copytree(shipped / "prefix", public_path / name, symlinks=True), public_path)


def test_a_link_to_the_installed_command_works(shipped, public_path):
    (public_path / "ljprof").symlink_to(shipped / "prefix/bin/ljprof")
    ljprof = Profiler(public_path, public_path / "ljprof", **ordinary_user())
    capture = ljprof.record_lua(PROGRAM)
    assert "busy" in ljprof.run("report", capture).stdout


def test_the_package_installs_works_and_goes_away(shipped, public_path):
    root = public_path / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    dpkg = ["dpkg", f"--root={root}", "--log=/dev/null", "--force-not-root,depends,bad-path,script-chrootless"]
    # The package's scripts call ldconfig, which must leave the machine's own cache alone.
    (public_path / "ldconfig").symlink_to("/bin/true")
    env = {"PATH": f"{public_path}:{os.environ['PATH']}"}
    run([*dpkg, "--install", shipped / "ljprof.deb"], env=env)
    assert_profiles(root / "usr", public_path)
    run([*dpkg, "--purge", "ljprof"], env=env)
    assert not (root / "usr").exists()


def test_the_package_depends_on_every_library_that_it_loads(shipped, tmp_path):
    run(["dpkg-deb", "--extract", shipped / "ljprof.deb", tmp_path])
    depends = run(["dpkg-deb", "--field", shipped / "ljprof.deb", "Depends"]).stdout
    declared = {clause.split()[0] for clause in depends.split(",")}
    # A library's name is among a binary's strings, whether it is linked or opened.
    binaries = b"".join((tmp_path / "usr" / path).read_bytes() for path in ("bin/ljprof", "lib/libljprof.so"))
    libraries = {name.decode() for name in re.findall(rb"(?<=\0)lib[\w.+-]+\.so\.\d+(?=\0)", binaries)}
    assert "libc.so.6" in libraries and any("unwind" in name for name in libraries)
    for library in libraries:
        owners = run(["dpkg-query", "--search", f"*-linux-gnu/{library}"]).stdout
        assert declared & set(re.findall(r"^([^:]+):", owners, re.MULTILINE)), library
    run(["apt-get", "--simulate", "install", shipped / "ljprof.deb"])
