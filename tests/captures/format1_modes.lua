-- Release 0.1.0 made two captures of this, with the records that format1.data lacks. Never record them again.
--   ljprof heap -o format1_heap.data -- luajit format1_modes.lua
--   ljprof record --mode wall --coroutines --sampler outside -o format1_waits.data -- luajit format1_modes.lua
local ffi = require("ffi")
ffi.cdef("int usleep(unsigned);")

local function worker() coroutine.yield() end

local cache, workers = {}, {}
for i = 1, 1000 do cache[i] = { id = i } end
for i = 1, 10 do
  workers[i] = coroutine.wrap(worker)
  workers[i]()
end
package.loaded.shop = { cache = cache, workers = workers }
ffi.C.usleep(500000)
