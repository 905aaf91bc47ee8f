-- For each line of input, does a slice of the work that arg[1] names on the core arg[2], and prints its CPU time.
-- At the end it prints the CPU time of the whole run.
local ffi = require("ffi")
ffi.cdef([[
  int clock_gettime(int clock, long *time);
  int sched_setaffinity(int thread, size_t size, const uint8_t *cores);
]])

-- While jit.p's timer runs, the clock of the whole process moves only at the scheduler's tick.
local THREAD_CLOCK = 3
local time = ffi.new("long[2]")

local function cpu_seconds()
  ffi.C.clock_gettime(THREAD_CLOCK, time)
  return tonumber(time[0]) + tonumber(time[1]) / 1e9
end

local core, cores = tonumber(arg[2]), ffi.new("uint8_t[1024]")
cores[math.floor(core / 8)] = 2 ^ (core % 8)
assert(ffi.C.sched_setaffinity(0, ffi.sizeof(cores), cores) == 0)

local work = require("work")(arg[1])
io.stdout:setvbuf("line")
for _ in io.lines() do
  local start = cpu_seconds()
  work()
  print(cpu_seconds() - start)
end
print(cpu_seconds())
