-- Calls, returns, tail calls, varargs and protected calls that do not fail.
local function nothing()
end

local function one(x)
  x = x + 1
  return x
end

local function three(x, missing)
  x = x + 1
  return x, missing, 3
end

local function vararg(x, ...)
  local first, second, third = ...
  x = x + 1
  local list = { ... }
  x = x + #list + select("#", ...)
  return x, first, second, third, ...
end

local function pass_on(...)
  return one(...)
end

local function vararg_returns_one(x, ...)
  return x + select("#", ...)
end

local function vararg_returns_nothing(...) -- luacheck: no unused args
end

local function vararg_fills(x, _, _, ...) -- luacheck: no unused args
  return x + 1, nil
end

local function tail(x)
  x = x + 1
  return one(x)
end

local function tail_to_builtin(x)
  x = x + 1
  return assert(x)
end

local function tail_to_nothing()
  return nothing()
end

local function recurse(x, depth)
  if depth == 0 then
    return x
  end
  x = recurse(x + 1, depth - 1)
  return x + 1
end

local function protected(x)
  local _
  _, x = pcall(one, x)
  x = x + 1
  _, _, x = pcall(pcall, tail, x)
  x = x + 1
  _, x = xpcall(one, print, x)
  x = x + 1
  _, x = pcall(vararg, x, 1)
  pcall(nothing)
  pcall(tail_to_builtin, 1)
  return x + 1
end

local function round(x)
  for _ = 1, 4 do
    nothing()
    local a, b = nothing()
    x = one(x)
    x, a, b = one(x + (a or b or 1))
    x = three(x, a, b)
    local _, _, _, _, _ = three(1)
    x = one(three(x))
    x = vararg(x)
    x = vararg(x, 1, 2, 3, 4)
    x = pass_on(x, 2)
    x = vararg_returns_one(x, 1)
    vararg_returns_nothing(1)
    x = vararg_fills(x)
    x = tail(x)
    x = tail_to_builtin(x)
    tail_to_nothing()
    x = protected(x)
  end
  return recurse(x, 6)
end

return { round = round, rounds = 4, warm_up = 100 }
