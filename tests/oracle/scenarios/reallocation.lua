-- A coroutine starts with a small stack, which each of these outgrows.
local oracle = require("oracle")

local function recurse(x, depth)
  if depth == 0 then
    return x
  end
  return recurse(x + 1, depth - 1) + 1
end

local function vararg(x, depth, ...)
  if depth == 0 then
    return x
  end
  return vararg(x + 1, depth - 1, depth, ...) + 1
end

local function spread(...)
  return select("#", ...), ...
end

local function through_c(x, depth)
  if depth == 0 then
    return x
  end
  return oracle.call(through_c, x + 1, depth - 1) + 1
end

local function through_builtin(x, depth)
  local _, _, _, _, _ = tonumber("1"), math.floor("1"), type(x), pcall(type, x)
  return depth == 0 and x or through_builtin(x + 1, depth - 1) + 1
end

local function round(x)
  x = coroutine.wrap(recurse)(x, 40)
  x = coroutine.wrap(vararg)(x, 12)
  x = coroutine.wrap(through_c)(x, 10)
  x = coroutine.wrap(through_builtin)(x, 12)
  coroutine.wrap(function() spread(oracle.push(60)) end)()
  coroutine.wrap(function() oracle.call_for(70, spread) end)()
  return x
end

return { round = round, rounds = 3, warm_up = 30 }
