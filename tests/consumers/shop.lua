-- Phases that are compiled, interpreted, recursive, allocating and waiting. </script><!-- <script> &amp;
local ffi = require("ffi")
ffi.cdef("int poll(void *descriptors, unsigned long count, int milliseconds);")

local function price(items)
    local sum = 0
    for i = 1, items do
        sum = sum + (i % 7 == 0 and i * 0.5 or math.sqrt(i))
    end
    return sum
end

local function label(items)
    local last
    for i = 1, items do
        last = function()
            return i
        end
    end
    return last
end

local function nest(depth)
    if depth == 0 then
        return price(1e5) + 0
    end
    return nest(depth - 1) + 1
end

local hostile = assert(loadstring(
    "local sum = 0\nfor i = 1, ... do sum = sum + math.sqrt(i) end return sum",
    "=</script><img src=x onerror=alert(1)>"
))

local function phase(seconds, work, argument)
    local finish = os.clock() + seconds
    while os.clock() < finish do
        work(argument)
    end
end

phase(0.4, price, 1e5)
phase(0.25, label, 1e4)
ffi.C.poll(nil, 0, 150)
phase(0.1, nest, 5)
phase(0.1, hostile, 1e5)
