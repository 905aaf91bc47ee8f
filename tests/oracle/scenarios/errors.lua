-- Errors of each origin while they unwind to each kind of catcher.
local oracle = require("oracle")

local function throw()
  error({})
end

local function deep_throw()
  local _ = oracle.call(throw)
end

local function handler(message)
  return message
end

local thrower = setmetatable({}, { __index = throw })
local turn = 0

local faults = {
  function() return nil + 1 end,
  function() local missing; missing() end, -- luacheck: ignore 221
  function() local _ = thrower.field end,
  function() return math.floor({}) end,
  function() for _ = 1, {} do end end,
  function() return table.remove(1) end,
  function() return {} < 1 end,
  function() coroutine.wrap(throw)() end,
  function() coroutine.yield() end,
}

local catchers = {
  pcall,
  function(f) return (xpcall(f, handler)) end,
  function(f) oracle.protected_call(nil, f) end,
  function(f) oracle.protected_call(handler, f) end,
  oracle.c_protected_call,
  function(f) coroutine.resume(coroutine.create(f)) end,
  function(f) pcall(pcall, f) end,
}

local function round(x)
  turn = turn + 1
  pcall(deep_throw)
  for i, fault in ipairs(faults) do
    catchers[(i + turn) % #catchers + 1](fault)
    x = x + 1
  end
  return x
end

return { round = round, rounds = 1, warm_up = 20 }
