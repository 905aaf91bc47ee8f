-- A small event loop. It keeps a coroutine only while that waits: in a linked list of timers, by way of a
-- closure, or in a lock's queue.
local ffi = require("ffi")
ffi.cdef([[int clock_gettime(int, long *); int usleep(unsigned);]])

local scheduler = {}
local clock = ffi.new("long[2]")
local timers

function scheduler.now()
  ffi.C.clock_gettime(1, clock)
  return tonumber(clock[0]) + tonumber(clock[1]) / 1e9
end

local function after(seconds, callback)
  local timer = { due = scheduler.now() + seconds, callback = callback }
  local before, following = nil, timers
  while following and following.due <= timer.due do
    before, following = following, following.next
  end
  timer.next = following
  if before then before.next = timer else timers = timer end
end

local function wake_after(seconds, thread)
  after(seconds, function() assert(coroutine.resume(thread)) end)
end

local function suspend()
  coroutine.yield()
end

function scheduler.spawn(body, ...)
  assert(coroutine.resume(coroutine.create(body), ...))
end

function scheduler.sleep(seconds)
  wake_after(seconds, coroutine.running())
  suspend()
end

local Lock = {}
Lock.__index = Lock

function scheduler.lock()
  return setmetatable({ waiters = {} }, Lock)
end

function Lock:acquire()
  if self.is_held then
    self.waiters[#self.waiters + 1] = coroutine.running()
    suspend()
  end
  self.is_held = true
end

function Lock:release()
  local waiter = table.remove(self.waiters, 1)
  if waiter then wake_after(0, waiter) else self.is_held = false end
end

-- Calls `source` again after the seconds that it returns, and ends when no timer is left.
function scheduler.run(source)
  local function poll()
    local pause = source()
    if pause then after(pause, poll) end
  end
  poll()
  while timers do
    local pause = timers.due - scheduler.now()
    if pause > 0 then ffi.C.usleep(pause * 1e6) end
    local timer = timers
    timers = timer.next
    timer.callback()
  end
end

return scheduler
