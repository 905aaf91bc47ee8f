-- Exits from inside inlined calls and metamethods, whose frames must all be put back on the stack.
local function branch(x, round)
  if round % 4 == 0 then
    return x + 2
  end
  return x + 1
end

local Box = {}

function Box.__index(box, round)
  return branch(box.x, round) + 1
end

function Box.__add(box, round)
  return box[round] + 1
end

local box = setmetatable({ x = 0 }, Box)

local function spread(...)
  return (box + ...) + 1
end

local function round(x)
  for i = 1, 8 do
    box.x = x
    x = spread(i) + 1
  end
  return x
end

-- An exit that got a side trace would not be taken again.
require("jit.opt").start("hotexit=255", "tryside=255")

return { round = round, rounds = 3, warm_up = 6 }
