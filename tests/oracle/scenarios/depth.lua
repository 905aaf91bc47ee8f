-- Stacks on either side of the depth limit, of which both ends must survive.
local function descend(depth, f, x)
  if depth == 0 then
    return (f(x))
  end
  local result = descend(depth - 1, f, x)
  return result
end

local function work(x)
  for _ = 1, 4 do
    x = x + 1
  end
  return x
end

local function round(x)
  return descend(30, work, x)
end

return { round = round, rounds = 1, warm_up = 30, around = function(step) descend(1245, step) end }
