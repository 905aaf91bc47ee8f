-- Debug hooks in Lua and in C, of each kind.
local oracle = require("oracle")
jit.off(true, true)

local calls = 0

local function hook()
  calls = calls + 1
  pcall(type, calls)
end

local function leaf(x, ...)
  return x + select("#", ...)
end

local function work(x)
  for _, value in pairs({ 1, 2 }) do
    x = leaf(x, math.floor(value))
  end
  return leaf(x, pcall(leaf, 1))
end

local function round(x)
  debug.sethook(hook, "crl")
  x = work(x)
  debug.sethook(hook, "", 3)
  x = work(x)
  debug.sethook()
  oracle.hook(true)
  x = work(x)
  oracle.hook(false)
  return x
end

return { round = round, rounds = 2 }
