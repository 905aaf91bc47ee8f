-- Suspended coroutines, scattered through a large heap. For each line of input it wakes them in turn for that
-- many seconds, and prints how many it woke and the CPU time.
-- Arguments: coroutines, megabytes.
local ffi = require("ffi")
ffi.cdef("int clock_gettime(int, long *);")
local count, megabytes = tonumber(arg[1]), tonumber(arg[2])
local clock = ffi.new("long[2]")

local function now()
  ffi.C.clock_gettime(1, clock)
  return tonumber(clock[0]) + tonumber(clock[1]) / 1e9
end

local function wait_job() coroutine.yield() end

local function worker(x)
  while true do
    wait_job()
    for i = 1, 5000 do x = (x * 31 + i) % 65521 end
  end
end

local threads, cache = {}, {}
for i = 1, count do
  threads[i] = coroutine.create(worker)
  coroutine.resume(threads[i], i)
  repeat
    cache[#cache + 1] = { id = #cache, hits = 0 }
  until collectgarbage("count") / 1024 >= megabytes * i / count
end
print(#cache)
io.stdout:flush()

for line in io.lines() do
  local woken, stop, cpu = 0, now() + tonumber(line), os.clock()
  repeat
    woken = woken + 1
    coroutine.resume(threads[woken % count + 1])
  until now() > stop
  print(woken, os.clock() - cpu)
  io.stdout:flush()
end
