-- Coroutines, through coroutine.resume, coroutine.wrap and lua_resume.
local oracle = require("oracle")

local function pause(x)
  x = coroutine.yield(x + 1)
  return x + 1
end

local function worker(x)
  for _ = 1, 4 do
    x = x + 1
  end
  x = pause(x)
  local _
  _, x = pcall(pause, x)
  x = oracle.yield(x + 1)
  return x + 1
end

local function drive(resume, x)
  for _ = 1, 4 do
    x = resume(x + 1)
  end
  return x
end

local function resumer(thread)
  return function(x)
    local _, result = coroutine.resume(thread, x)
    return result
  end
end

local function nested(x)
  x = drive(coroutine.wrap(worker), x)
  coroutine.yield(x)
end

local function many()
  coroutine.yield()
  coroutine.yield(oracle.push(100))
end

-- The results do not fit the resumer's stack.
local function overflow_resumer()
  local thread, wrapped = coroutine.create(many), coroutine.wrap(many)
  coroutine.wrap(function() coroutine.resume(thread); coroutine.resume(thread) end)()
  coroutine.wrap(function() wrapped(); wrapped() end)()
  coroutine.resume(thread, oracle.push(30))
  coroutine.resume(thread)
end

local function round(x)
  x = drive(coroutine.wrap(worker), x)
  x = drive(resumer(coroutine.create(worker)), x)
  local thread = coroutine.create(worker)
  x = drive(function(value) return oracle.resume(thread, value) end, x)
  x = coroutine.wrap(nested)(x)
  overflow_resumer()
  return x
end

return { round = round, rounds = 3, warm_up = 60 }
