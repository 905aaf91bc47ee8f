-- Integers and floats in each combination. A build with dual numbers has a path for each.
local bit = require("bit")

local LARGEST = 2147483647

local function compare(a, b)
  local count = 0
  if a < b then count = count + 1 end
  if a <= b then count = count + 1 end
  if not (a < b) then count = count + 1 end -- luacheck: ignore 581
  if not (a <= b) then count = count + 1 end -- luacheck: ignore 581
  if a == b or a == 1 or a == 1.5 then count = count + 1 end
  if a ~= b and a ~= 1 and a ~= 1.5 then count = count + 1 end
  return count
end

local function compute(a, b)
  local with_integer = { a + 2, a - 2, a * 2, a % 2, 2 + a, 2 - a, 2 * a, 2 % a }
  local with_float = { a + 0.5, a - 0.5, a * 0.5, a / 0.5, a % 0.5, 0.5 + a, 0.5 - a, 0.5 * a, 0.5 / a, 0.5 % a }
  return with_integer, with_float, a + b, a - b, a * b, a / b, a % b, a ^ b, -a
end

local function call_builtins(a, b)
  return math.min(a, b, a), math.max(a, b, a), math.abs(a), math.floor(a), bit.bor(a, b), bit.lshift(a, b)
end

local function count(first, last, step)
  local turns = 0
  for _ = first, last, step do
    turns = turns + 1
  end
  return turns
end

local numbers = { 3, -2.5, LARGEST, -LARGEST - 1, 1e300 }

local function round(x)
  for i = 1, #numbers do
    for j = 1, 3 do
      compare(numbers[i], numbers[j])
      compute(numbers[i], numbers[j])
      x = x + 1
      call_builtins(numbers[i], numbers[j])
      x = x + 1
    end
  end
  for _, loop in ipairs({ { 1, 4, 1 }, { 4, 1, -1 }, { 0.5, 4, 1 }, { 4, 0.5, -0.5 }, { LARGEST - 1, LARGEST, 1 } }) do
    count(loop[1], loop[2], loop[3])
    x = x + 1
  end
  return x
end

return { round = round, rounds = 1, warm_up = 40 }
