-- Code and coroutines that are collected while the slots and C frames that they ran in are still there.
local oracle = require("oracle")

local source = [[
  local call = ...
  local function leaf(x) return x + 1 end
  local function middle(x, ...) return call(leaf, x) + select("#", ...) + 1 end
  return function(x)
    for _ = 1, 8 do x = leaf(x) end
    return middle(x, 1, 2) + 1
  end
]]

local function load_and_run(x)
  return assert(loadstring(source, "=turnover"))(oracle.call)(x) + 1
end

-- Its registers lie over the frames of the last call, and it never sets them.
local function collect_over_dead_frames(x)
  collectgarbage()
  if x == 0 then
    print(x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x)
  end
  return x + 1
end

local function round(x)
  x = coroutine.wrap(load_and_run)(x)
  x = load_and_run(x)
  x = collect_over_dead_frames(x)
  return select(2, pcall(oracle.call, error, x, 0)) and x + 1
end

return { round = round, rounds = 2, warm_up = 2 }
