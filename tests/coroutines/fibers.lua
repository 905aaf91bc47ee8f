-- 1,000 Tarantool fibers in three kinds of wait. It prints the seconds that it has measured at each.
local clock = require("clock")
local fiber = require("fiber")

fiber.sleep(1) -- On a loaded machine, the recorder takes a moment to get to know Tarantool.
local stop = clock.monotonic() + tonumber(arg[1])
local waited = { sleep = 0, condition = 0, channel = 0 }
local condition, channel = fiber.cond(), fiber.channel()

local function sleeps()
  fiber.sleep(0.05) -- wait: sleep
end

local function awaits_signal()
  condition:wait(0.4) -- wait: condition
end

local function awaits_job()
  channel:get(0.2) -- wait: channel
end

local function repeat_wait(name, wait)
  repeat
    local start = clock.monotonic()
    wait()
    waited[name] = waited[name] + clock.monotonic() - start
  until start > stop
end

local fibers = {}
local function start_fibers(count, name, wait)
  for _ = 1, count do
    fibers[#fibers + 1] = fiber.new(repeat_wait, name, wait)
    fibers[#fibers]:set_joinable(true)
  end
end

start_fibers(100, "sleep", sleeps)
start_fibers(200, "condition", awaits_signal)
start_fibers(700, "channel", awaits_job)
fiber.yield()
print("started")
io.stdout:flush()
for _, each in ipairs(fibers) do assert(each:join()) end
for name, time in pairs(waited) do print(name, time) end
os.exit(0)
