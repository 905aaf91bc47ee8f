-- Returns a function that does about ten milliseconds of the named kind of work.
local kept = {} -- luacheck: ignore 241 (the stores keep the allocations from being optimized away)

local function arithmetic(n)
  local x = 1
  for i = 1, n do x = (x * 31 + i) % 65521 end
  return x
end

local function tree(depth)
  return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) }
end

local deep = require("nest")(200, arithmetic)

local kinds = {
  compiled = function() arithmetic(1.5e6) end,
  interpreted = function() arithmetic(1e6) end,
  garbage = function() for i = 1, 1e5 do kept[i % 5000 + 1] = { i, "item" .. i % 1000 } end end,
  deep = function() deep(1.5e6) end,
  tables = function() for i = 1, 3e5 do kept[i % 64 + 1] = { i, i } end end,
  closures = function() for i = 1, 2e5 do kept[i % 64 + 1] = function() return i end end end,
  strings = function() for i = 1, 2e5 do kept[i % 64 + 1] = "item " .. i end end,
  trees = function() for i = 1, 24 do kept[i % 4 + 1] = tree(12) end end,
}

return function(kind)
  if kind == "interpreted" then jit.off(arithmetic) end
  return kinds[kind]
end
