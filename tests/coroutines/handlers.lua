-- The handlers of nginx.conf. They measure the seconds that they spend at each wait.
local ffi = require("ffi")
local semaphore = require("ngx.semaphore")
ffi.cdef("int clock_gettime(int, long *);")

local M = {}
local waited = { upstream = 0, lock = 0, sleep = 0, thread = 0 }
local clock = ffi.new("long[2]")
local lock, never, address

local function now()
  ffi.C.clock_gettime(1, clock)
  return tonumber(clock[0]) + tonumber(clock[1]) / 1e9
end

local function add(name, start)
  waited[name] = waited[name] + now() - start
end

local function call_upstream()
  local socket = ngx.socket.tcp()
  assert(socket:connect("unix:" .. address))
  assert(socket:send("GET /upstream HTTP/1.0\r\n\r\n"))
  local start = now()
  assert(socket:receive("*a")) -- wait: upstream
  add("upstream", start)
end

local function update_session()
  local start = now()
  assert(lock:wait(60)) -- wait: lock
  add("lock", start)
  start = now()
  ngx.sleep(0.02) -- wait: sleep
  add("sleep", start)
  lock:post()
end

local function background_timer()
  never:wait(3600) -- wait: idle
end

function M.start(socket_path)
  address, lock, never = socket_path, semaphore.new(1), semaphore.new()
  assert(ngx.timer.at(0, background_timer))
end

function M.handle()
  local thread = ngx.thread.spawn(call_upstream)
  local start = now()
  assert(ngx.thread.wait(thread)) -- wait: thread
  add("thread", start)
  update_session()
  ngx.say("done")
end

function M.answer_slowly()
  ngx.sleep(0.05)
  ngx.say("late")
end

function M.park()
  local uri = ngx.var.request_uri
  never:wait(3600) -- wait: parked
  ngx.say(uri)
end

function M.report()
  for name, time in pairs(waited) do ngx.say(name, " ", time) end
end

return M
