-- The program behind arm64.data, which was recorded on arm64, under emulation. Never record it again.
--   ljprof record -F 499 -o arm64.data -- luajit arm64.lua
local function weigh(x, i)
  return (x * 0.5 + i) % 65521.5
end

local function total(count)
  local x = 0.5
  for i = 1, count do x = weigh(x, i) end
  return x
end

for _ = 1, 30 do total(2e5) end
