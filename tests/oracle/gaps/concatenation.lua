-- To record a return from __concat that leaves more to concatenate, the compiler takes the metamethod's frame apart.
local box = setmetatable({}, { __concat = function(left) return left end })

local function round(x)
  for _ = 1, 6 do
    local _ = "x" .. box .. box .. 1
    x = x + 1
  end
  return x
end

return { round = round, rounds = 1, warm_up = 0 }
