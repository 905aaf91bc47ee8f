-- Starts and stops many times, and prints what the process holds after a tenth of them and after all.
local ljprof = require("ljprof")
local ffi = require("ffi")
ffi.cdef("int access(const char *, int);")

local function lines(path)
  local count = 0
  for _ in io.lines(path) do count = count + 1 end
  return count
end

local function read(path)
  local file = assert(io.open(path))
  local text = file:read("*a")
  file:close()
  return text
end

local function descriptors()
  local count = 0
  for number = 0, 2047 do
    if ffi.C.access("/proc/self/fd/" .. number, 0) == 0 then count = count + 1 end
  end
  return count
end

local function report()
  collectgarbage()
  local status = read("/proc/self/status")
  local shared = select(2, read("/proc/self/maps"):gsub("[-r][-w][-x]s ", ""))
  print(('{"kilobytes": %d, "threads": %d, "shared": %d, "descriptors": %d, "timers": %d, "children": %q}'):format(
    status:match("RssAnon:%s*(%d+)"), status:match("Threads:%s*(%d+)"), shared, descriptors(),
    lines("/proc/self/timers"), read("/proc/thread-self/children")))
end

local cycles = tonumber(arg[1])
for cycle = 1, cycles do
  assert(ljprof.start { mode = cycle % 2 == 0 and "cpu" or "alloc", precise = cycle % 3 == 0, alloc_interval = 1000 })
  ljprof.zone("cycle", string.rep, "x", 2000 + cycle)
  assert(ljprof.stop())
  if cycle == cycles / 10 or cycle == cycles then report() end
end
