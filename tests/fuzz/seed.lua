-- A little of everything that a stack can hold, for the fuzzers to start from.
local has_ffi, ffi = pcall(require, "ffi")
local ljprof = arg[1] == "zones" and require("ljprof")

local function half(number)
    return number % 3 == 0 and number * 0.5 or math.floor(number / 2)
end

local function inlined()
    local sum = 0
    for i = 1, 2e5 do
        sum = sum + half(i)
    end
    return sum
end

local object = setmetatable({}, {
    __index = function(_, key)
        return (("x"):rep(key % 50 + 20):gsub(".", function(letter)
            return letter .. key
        end))
    end,
})

local function garbage(...)
    for i = 1, 100 do
        local text = object[i + select("#", ...)]
        pcall(function()
            error({ text })
        end)
    end
end

local function compile()
    for _ = 1, 20 do
        loadstring("local t = {} for i = 1, 300 do t[i] = i % 7 == 0 and 'a' .. i or i end")()
    end
end

local function callback()
    local numbers = ffi.new("int[300]")
    local compare = ffi.cast("int (*)(const int *, const int *)", function(a, b)
        return half(a[0]) - b[0]
    end)
    ffi.C.qsort(numbers, 300, 4, compare)
    compare:free()
end

-- Deeper than a sample keeps.
local function deep(depth)
    return depth > 1400 and inlined() + 0 or deep(depth + 1) + 1
end

local parts = { inlined, garbage, compile, deep }
if has_ffi then
    ffi.cdef("void qsort(void *, size_t, size_t, int (*)(const int *, const int *));")
    parts[#parts + 1] = callback
end

while os.clock() < 0.3 do
    for index, part in ipairs(parts) do
        local run = index % 2 == 0 and coroutine.wrap(part) or part
        if ljprof then
            ljprof.zone("part " .. index, run, 1, 2)
        else
            run(1, 2)
        end
    end
end
