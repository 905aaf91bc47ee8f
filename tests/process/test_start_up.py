"""Which plugin or library makes a start slow."""

import re

import pytest
from harness import assert_share, find_host
from harness.crafted import Crafted
from harness.inside import luajit_host

# Thousands of functions that are parsed and never run.
UNUSED = "do local function unused(a, b) return { a + b, a .. 'text', b.field:method(1, 2, 3) } end end\n"
PLUGINS = {"parsed": UNUSED * 30000, "busy": "local x = 0 for i = 1, 6e6 do x = (x * 3 + i) % 1000003 end",
           "needy": "require('helper')", "helper": UNUSED * 8000}
TIMES_EACH_REQUIRE = """
for _, name in ipairs({ "parsed", "busy", "needy" }) do
  local start = os.clock()
  require(name)
  io.stdout:write(name, " ", os.clock() - start, "\\n")
end
"""


@pytest.mark.parametrize("host", ["luajit-debian", "luajit-nogc64", "luajit-openresty"])
def test_parsing_is_under_the_chunk_that_is_loaded(ljprof, host):
    ljprof.script(UNUSED * 2000, "lib/big.lua")
    capture = ljprof.record_lua("""
        while os.clock() < 0.2 do loadfile("lib/big.lua") end
        while os.clock() < 0.3 do loadstring(("x = 1 "):rep(999), "=generated") end
    """, luajit=luajit_host(host))
    stacks = capture.stacks("--lua-only")
    assert stacks.under("loadfile", "[load lib/big.lua]") > 0.9 * stacks.under("loadfile") > 0
    assert stacks.under("loadstring", "[load generated]") > 0.8 * stacks.under("loadstring") > 0
    assert [row["file"] for row in capture.json("report", "--by", "file")][:2] == ["lib/big.lua", "generated"]


@pytest.mark.parametrize("host", ["nvim-debian", "nvim-conda"])
def test_neovims_plugins_take_the_time_that_timing_each_require_gives(ljprof, host):
    nvim, env = find_host(host)
    for name, source in PLUGINS.items():
        ljprof.script(source, f"site/pack/all/start/{name}.nvim/lua/{name}/init.lua")
    capture = ljprof.record([nvim, "--headless", "--clean", "--cmd", f"set packpath^={ljprof.folder}/site", "-c",
                             f"luafile {ljprof.script(TIMES_EACH_REQUIRE)}", "-c", "quit"], "-F", 5000, env=env)
    truth = {f"{name}.nvim": float(seconds) for name, seconds in re.findall(r"(\w+) (\S+)", capture.process.stdout)}
    totals = {row["package"]: row["total"] for row in capture.json("report", "--by", "package")}
    measured = sum(totals[name] for name in truth)
    for name, seconds in truth.items():
        assert_share(totals[name], measured, seconds / sum(truth.values()), measured, slack=0.03)
    assert measured > 0.9 * totals["app"] and totals.get("vim", 0) < totals["parsed.nvim"]
    directories = [row["dir"] for row in capture.json("report", "--lua-only", "--by", "dir")
                   if (row["dir"] or "").endswith(tuple(PLUGINS))]
    assert directories.index(next(path for path in directories if "parsed" in path)) < 2


@pytest.mark.parametrize("path, package", [
    ("/home/a/.local/share/nvim/lazy/telescope.nvim/lua/telescope/pickers.lua", "telescope.nvim"),
    ("/home/a/.vim/plugged/leap/plugin/init.lua", "leap"),
    ("/usr/share/nvim/runtime/lua/vim/lsp.lua", "vim"),
    ("vim/shared.lua", "vim"),
    ("/usr/share/lua/5.1/pl/utils.lua", "pl"),
    ("/usr/share/lua/5.1/argparse.lua", "argparse"),
    ("/usr/local/openresty/lualib/resty/redis.lua", "resty.redis"),
    ("/usr/local/share/lua/5.1/kong/plugins/acl/handler.lua", "kong.plugins.acl"),
    ("./lib/bump/world.lua", "bump"),
    ("/srv/shop/cart.lua", "shop"),
])
def test_a_file_belongs_to_its_plugin_or_top_level_module(tmp_path, path, package):
    capture = Crafted().sample(f"f ({path}:1);[gc]").save(tmp_path / "capture")
    assert [(row["package"], row["self"]) for row in capture.json("report", "--by", "package")] == [(package, 1)]


def test_a_plugins_script_counts_with_its_modules(tmp_path):
    crafted = Crafted().sample("<main> (/src/leap.nvim/plugin/init.lua:0)")
    crafted.sample("f (/src/leap.nvim/lua/leap/a.lua:1)")
    rows = crafted.save(tmp_path / "capture").json("report", "--by", "package")
    assert [(row["package"], row["total"]) for row in rows] == [("leap", 2)]
