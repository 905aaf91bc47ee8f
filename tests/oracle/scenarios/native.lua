-- Lua calls C calls Lua, in a chain.
local oracle = require("oracle")

local descend

local ways = {
  oracle.call,
  function(f, x, depth) return (oracle.protected_call(nil, f, x, depth)) end,
  function(f, x, depth)
    oracle.c_protected_call(function() x = f(x, depth) end)
    return x
  end,
  function(f, x, depth)
    string.gsub("a", "a", function() x = f(x, depth) end)
    return x
  end,
  function(f, x, depth) return oracle.call(oracle.call, f, x, depth) end,
  function(f, x, depth) return coroutine.wrap(f)(x, depth) end,
}

function descend(x, depth)
  for _ = 1, 4 do
    x = x + 1
  end
  if depth > 0 then
    x = ways[depth % #ways + 1](descend, x, depth - 1)
  end
  return x + 1
end

local function round(x)
  oracle.call(function() end)
  table.sort({ 2, 1 }, function(a, b) if a < b then return a, b end end)
  return descend(x, 14)
end

return { round = round, rounds = 3, warm_up = 40 }
