-- C data, calls through the FFI, and callbacks.
local ffi = require("ffi")

ffi.cdef([[
  int abs(int);
  double ldexp(double, int);
  int snprintf(char *, size_t, const char *, ...);
  void qsort(void *, size_t, size_t, int (*)(const int *, const int *));
]])

local total = 0

local compare = ffi.cast("int (*)(const int *, const int *)", function(a, b)
  total = total + 1
  return a[0] - b[0]
end)

local Point = {}
Point.__index = Point

function Point:move(x)
  self.x = x + 1
  return self.x
end

function Point.__add(_, x)
  return x + 1
end

local point = ffi.metatype("struct { double x; }", Point)
local numbers, buffer = ffi.new("int[3]"), ffi.new("char[32]")

local function equality(value)
  return value == 1, value ~= 1, value == nil, value ~= nil, value == "a", value ~= "a", value == value, 1 < value
end

local function sort()
  numbers[0], numbers[1], numbers[2] = 3, 1, 2
  ffi.C.qsort(numbers, 3, 4, compare)
  ffi.C.snprintf(buffer, 32, "%.0d%.0d%.0d%.0d%.0d", 0LL, 0LL, 0LL, 0LL, 0LL)
end
jit.off(sort)

local function round(x)
  for i = 1, 4 do
    x = x + ffi.C.abs(-i)
    x = x + ffi.C.ldexp(1, i)
    local here = point(0)
    x = here:move(x)
    x = here + x
    equality(i + 0LL)
  end
  total = x
  sort()
  return total
end

return { round = round, rounds = 2, warm_up = 60 }
