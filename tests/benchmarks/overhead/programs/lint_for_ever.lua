-- Has luacheck check the same source again and again, and writes one byte for each time. The source is short, so
-- that progress shows within a millisecond.
local luacheck = require("luacheck")
local SOURCE = [[
local function sum(list, unused)
  local total = 0
  for _, item in ipairs(list) do total = total + item.price end
  return total
end
]]
io.stdout:setvbuf("no")
repeat luacheck.check_strings({ SOURCE }) until not io.write(".")
