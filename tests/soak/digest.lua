-- Repeats one computation that passes through most of the VM, and prints each distinct result: there must be just one.
local truth = require("truth")
local ffi = require("ffi")

ffi.cdef("void qsort(void *, size_t, size_t, int (*)(const int *, const int *));")
local compare = ffi.cast("int (*)(const int *, const int *)", function(a, b) return a[0] - b[0] end)

local function recurses(depth)
  if depth == 0 then return 1 end
  return (recurses(depth - 1) * 3 + depth) % 65521
end

local function sum(first, ...)
  return first and first + sum(...) or 0
end

local parts = {
  function(n) return coroutine.wrap(recurses)(n * 20) end,
  function(n) return select(2, pcall(table.sort, { 3, 2, 1 }, function() error({ n }) end))[1] end,
  function(n) return #("ab "):rep(n):gsub("%a+", function(word) return word:upper() .. n end) end,
  function(n) return assert(loadstring("local x = 0 for i = 1, 300 do x = x + i % ... end return x"))(n) end,
  function(n) return sum(("x"):rep(n):byte(1, -1)) end,
  function(n)
    local x = 0.5
    for i = 1, n * 40 do x = i % 7 < 3 and math.sqrt(x + i) or x * 0.75 + i % 5 end
    return math.floor(x * 1e9)
  end,
  function(n)
    local values = ffi.new("int[?]", n)
    for i = 0, n - 1 do values[i] = i * 7919 % 101 end
    ffi.C.qsort(values, n, 4, compare)
    return values[n - 1]
  end,
  function(n)
    local total = 0
    for value in coroutine.wrap(function() for i = 1, n do coroutine.yield({ i }) end end) do
      total = total + value[1]
    end
    getmetatable(newproxy(true)).__gc = function() recurses(n) end
    return total
  end,
}
jit.off(parts[7]) -- Compiled code may not call C that calls back.

local seen = {}

local function round(flush)
  local digest = 0
  for n = 1, 100 do
    for _, part in ipairs(parts) do digest = (digest * 31 + part(n)) % 2147483647 end
  end
  if not seen[digest] then print("digest_" .. digest) end
  seen[digest] = true
  if flush % 8 == 0 then jit.flush() end
end

truth.run(round, 100)
