-- stutter.lua TURNS: a loop that works and sleeps. Now and then it autosaves, or loads a level and blocks in
-- the middle of that. Prints the name of each slow turn and its length in seconds.
local ffi = require("ffi")
ffi.cdef([[struct time { long seconds, nanoseconds; };
  int clock_gettime(int, struct time *); int poll(void *, unsigned long, int);]])
local time = ffi.new("struct time")

local function now()
    ffi.C.clock_gettime(1, time)
    return tonumber(time.seconds) + tonumber(time.nanoseconds) / 1e9
end

local function spin(seconds)
    local finish, sum = os.clock() + seconds, 0
    repeat
        for i = 1, 2e4 do
            sum = sum + math.sqrt(i)
        end
    until os.clock() >= finish
    return sum
end

local function sleep(milliseconds)
    ffi.C.poll(nil, 0, milliseconds)
end

local function physics()
    spin(0.002)
end

local function autosave()
    spin(0.06)
end

local function load_level()
    spin(0.02)
    sleep(150)
    spin(0.02)
end

local slow_turns = { [20] = "autosave", [40] = "load_level", [60] = "autosave", [80] = "autosave" }
local lines = {}
for turn = 1, tonumber(arg[1]) do
    local began, name = now(), slow_turns[turn]
    physics()
    if name == "autosave" then
        autosave()
    elseif name then
        load_level()
    end
    lines[#lines + 1] = name and ("%s %.6f\n"):format(name, now() - began)
    sleep(8)
end
io.write(table.concat(lines))
