-- The program behind format1.data, which every later version must go on reading. Never record it again.
--   ljprof record --zone-times -o format1.data -- luajit format1.lua
local ljprof = require("ljprof")

local function classify(i)
  if i % 3 == 0 then return i * 2 end
  return i % 11
end

local function compiled()
  local sum = 0
  for i = 1, 5e5 do sum = sum + classify(i) end
  return sum
end

local function closures()
  local last
  for i = 1, 5e4 do last = function() return i end end
  return last
end

for _ = 1, 20 do
  ljprof.zone("round", function()
    ljprof.zone("compiled", compiled)
    ljprof.zone("closures", closures)
  end)
end
