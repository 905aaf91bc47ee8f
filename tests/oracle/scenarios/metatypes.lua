-- Functions of FFI metatypes in traces, which no guard names, and loops over ipairs and type.
local ffi = require("ffi")

local Meter = {}
local meter_type

local function check(meter)
  if not ffi.istype(meter_type, meter) then error("not a meter") end
end

function Meter:reset(x)
  check(self)
  x = x + 1
  self.low = x
  return x + 1
end

function Meter:raise(x)
  check(self)
  x = x + 1
  if self.low + 1e9 > x then self.high = x end
  return x + 2
end

function Meter:settle(x)
  x = self:raise(x + 1)
  return x + self.step
end

-- Also called by name, so a guard accounts for it, and it is not among the first guesses.
local function shift(meter, x)
  x = x + meter.step
  return x + 3
end

local function stretch(_, x)
  x = x + 4
  return x + 1
end

meter_type = ffi.metatype("struct { double low, high, step; }", { __index = Meter, __add = shift, __mul = stretch })

local function cell(row, index)
  return row.base + index
end

local row_type = ffi.metatype("struct { double base, last; }", {
  __index = function(row, key)
    if type(key) == "number" then return cell(row, key + 1) end
  end,
  __newindex = function(row, _, x)
    row.last = x + 0.5
  end,
})

local held = { meter = meter_type(0, 0, 1), row = row_type(1), pointer = ffi.new("double *", ffi.new("double *")) }
local mixed = { 1, "two", 3 }
local total = 0

local function round(x)
  for _ = 1, 6 do
    local meter, row = held.meter, held.row
    x = meter:reset(x)
    x = meter:settle(x)
    x = shift(meter, x)
    x = meter + x
    x = meter * x
    if held.pointer == nil then x = x + 1 end
    x = row[x]
    row[1] = x
    x = x + 1
  end
  for _ = 1, 6 do
    for _, item in ipairs(mixed) do
      if type(item) == "number" then
        x = x + item
      else
        x = x + 5
      end
    end
  end
  total = x
  return total
end

return { round = round, rounds = 10, warm_up = 60 }
