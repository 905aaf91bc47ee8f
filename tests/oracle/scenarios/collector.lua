-- The collector at work: steps from each allocation site, write barriers, and finalizers of userdata and cdata.
local ffi = require("ffi")

local finalized = 0

local function finalize()
  finalized = finalized + 1
end

local template = newproxy(true)
getmetatable(template).__gc = finalize
local point = ffi.typeof("struct { double x; }")
local old = { {}, {}, {}, {}, name = 1 }
local kept, label

local function new_setter()
  local closed
  return function(value)
    closed = value
    closed = "constant"
    return closed
  end
end

local set_closed = new_setter()

local function litter(x, key)
  newproxy(template)
  ffi.gc(point(), finalize)
  x = x + 1
  old[1] = {}
  old.name = { 1, 2 }
  old[key] = key .. ""
  table.move({ {} }, 1, 1, 3, old)
  setmetatable(old, nil)
  setmetatable(old, {})
  x = x + 1
  kept, label = function() return x end, tostring(key)
  set_closed({ kept, unpack(old) })
  return x + #(label:upper():lower():reverse():sub(1) .. string.char(65))
end

-- Each site in turn is the first to find a step due.
local sites = {
  function() return {} end,
  function() return { 1 } end,
  function() return ("a"):upper() end,
  function() return ("a"):lower() end,
  function() return ("a"):reverse() end,
  function() return ("a"):sub(1) end,
  function() return string.char(65) end,
  function() return tostring(1) end,
}

local function round(x)
  for key = 1, 6 do
    x = litter(x, key % 4 + 1)
  end
  for _, site in ipairs(sites) do
    collectgarbage("restart")
    site()
    x = x + 1
  end
  return x
end

local function around(step)
  collectgarbage()
  collectgarbage("setpause", 100)
  collectgarbage("setstepmul", 400)
  collectgarbage("restart")
  step()
end

return { round = round, rounds = 2, warm_up = 30, around = around }
