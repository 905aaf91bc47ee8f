-- A gateway under a scheduler of its own, with three planted waits and idle workers. It prints the seconds
-- that it has measured at each. Arguments: seconds, idle workers, megabytes of other data.
local scheduler = require("scheduler")
local has_zones, ljprof = pcall(require, "ljprof")
local seconds, idle_workers, megabytes = tonumber(arg[1]), tonumber(arg[2]), tonumber(arg[3]) or 0
local now = scheduler.now

local cache = {}
for i = 1, megabytes * 2 ^ 20 / 136 do cache[i] = { id = i, hits = 0 } end

local waited = { upstream = 0, lock = 0, sleep = 0 }
local lock = scheduler.lock()

local function call_upstream(id)
  local start = now()
  scheduler.sleep(id % 20 == 0 and 0.2 or 0.002) -- wait: upstream
  waited.upstream = waited.upstream + now() - start
end

local function update_session()
  local start = now()
  lock:acquire() -- wait: lock
  local acquired = now()
  waited.lock = waited.lock + acquired - start
  scheduler.sleep(0.004) -- wait: sleep
  waited.sleep = waited.sleep + now() - acquired
  lock:release()
end

local function handle(id)
  if has_zones then ljprof.zone_push("request") end
  call_upstream(id)
  if id % 8 < 4 then update_session() end
  if has_zones then ljprof.zone_pop() end
end

local jobs = scheduler.lock()
jobs:acquire()
local function idle_worker()
  jobs:acquire() -- wait: idle
end
for _ = 1, idle_workers do scheduler.spawn(idle_worker) end

-- On a loaded machine, the recorder takes a moment to get to know the program.
scheduler.spawn(scheduler.sleep, 0.5)
scheduler.run(function() end)

local id, stop = 0, now() + seconds
scheduler.run(function()
  if now() > stop then return false end
  for _ = 1, 8 do
    id = id + 1
    scheduler.spawn(handle, id)
  end
  return 0.03
end)
for name, time in pairs(waited) do print(name, time) end
return #cache
