std = "luajit"
max_line_length = 120

-- What each host defines, and what it calls.
files["tests/hosts/love"] = { std = "+love" }
files["tests/hosts/nvim.lua"] = { read_globals = { "vim" } }
files["tests/hosts/sysbench.lua"] = { globals = { "event", "sysbench" } }
files["tests/hosts/tarantool.lua"] = { read_globals = { "box", "package.setsearchroot" } }
files["tests/hosts/wrk.lua"] = {
  read_globals = { "wrk" },
  globals = { "setup", "init", "request", "response", "done", "wrong_responses" },
}
files["tests/coroutines/handlers.lua"] = { std = "+ngx_lua" }
local benchmarks = "tests/benchmarks/overhead/programs/"
files[benchmarks .. "gateway"] = { std = "+ngx_lua" }
files[benchmarks .. "gateway/load.lua"] = { read_globals = { "wrk" }, globals = { "init", "request", "done" } }
files[benchmarks .. "nvim_start.lua"] = { read_globals = { "vim" } }
files[benchmarks .. "tarantool"] = { read_globals = { "box" } }

-- These exercise bytecodes on purpose: surplus values, and variables that stay nil.
files["tests/oracle/scenarios"] = { ignore = { "221", "531" } }
