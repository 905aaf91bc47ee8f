-- Traces that call helpers of the VM and of libm, and the collector; and an error thrown inside a trace.
local bit = require("bit")
local buffer = require("string.buffer")

local kept = {}

local function allocate(x, i)
  x = x + 1
  kept[i % 4 + 1] = { i, name = i }
  x = x + 1
  local grown = {}
  grown[i] = i
  kept.last = grown
  return x + #kept
end

local function text(x, i)
  local label = "item " .. i
  x = x + #label
  label = string.format("%s:%d", label, i)
  x = x + label:byte(2)
  kept.label = label:sub(2, -2):upper()
  x = x + tonumber(tostring(i))
  return x
end

local function mathematics(x, i)
  x = x + math.floor(math.sin(i) + 2)
  x = x + math.ceil(i ^ 1.5)
  x = x + (math.max(i, 3) % 5 + 1)
  x = x + (bit.band(bit.bxor(i, bit.lshift(i, 3)), 7) + 1)
  return x + 1
end

local function list(x, i)
  table.insert(kept, i)
  x = x + 1
  x = x + table.remove(kept)
  return x
end

local whole = buffer.encode("some text")

local function decode(x, i)
  x = x + 1
  local ok = pcall(buffer.decode, i == 20 and whole:sub(1, 3) or whole)
  return x + (ok and 1 or 2)
end

local function round(x)
  for i = 1, 12 do
    x = allocate(x, i)
    x = text(x, i)
  end
  for i = 1, 12 do
    x = mathematics(x, i)
    x = list(x, i)
  end
  for i = 1, 20 do
    x = decode(x, i)
  end
  return x
end

local function around(step)
  collectgarbage("setpause", 100)
  collectgarbage()
  step()
end

return { round = round, rounds = 3, warm_up = 40, around = around }
