-- Plants leaks, and measures each by the collector's own count. It runs in any host.
local has_ffi, ffi = pcall(require, "ffi")

local M = {}
M.cache = {}
M.listeners = {}
M.buffers = {}
local carts = {}
local workers = {}

function M.remember(count)
  local first = M.remembered or 0
  for i = first + 1, first + count do
    M.cache["token-" .. i] = { body = ("secret body "):rep(20) .. i, hits = i }
  end
  M.remembered = first + count
end

function M.add(count)
  for i = 1, count do
    carts[#carts + 1] = { items = { ("a"):rep(100) .. i, ("b"):rep(100) .. i } }
  end
end

local function serve(count)
  local buffer = {}
  for i = 1, count do
    buffer[i] = ("c"):rep(200) .. i
  end
  coroutine.yield()
  return buffer
end

function M.start(count)
  local worker = coroutine.create(serve)
  workers[#workers + 1] = worker
  assert(coroutine.resume(worker, count))
end

function M.subscribe(count)
  for i = 1, count do
    local context = { ("d"):rep(300) .. i }
    M.listeners[#M.listeners + 1] = function() return context end
  end
end

function M.allocate(count)
  for i = 1, count do
    M.buffers[i] = i % 2 == 0 and ffi.new("uint8_t[?]", 4000 + i) or ffi.new("double[512]")
  end
end

-- The table of strings grows with a leak but is the VM's, so it is made large enough first.
local ballast = {}

local function settled_bytes()
  collectgarbage()
  collectgarbage()
  return collectgarbage("count") * 1024
end

function M.warm_up()
  for i = 1, 70000 do
    ballast[#ballast + 1] = "ballast " .. i
  end
end

-- Returns a line of JSON with the bytes of each leak.
function M.plant()
  M.warm_up()
  local leaks = {
    { "cache", M.remember, 8000 },
    { "upvalue", M.add, 6000 },
    { "coroutine", M.start, 9000 },
    { "listeners", M.subscribe, 5000 },
    has_ffi and { "buffers", M.allocate, 500 } or nil,
  }
  local fields = {}
  for _, leak in ipairs(leaks) do
    local before = settled_bytes()
    leak[2](leak[3])
    fields[#fields + 1] = ('"%s": %d'):format(leak[1], settled_bytes() - before)
  end
  return ('{%s, "total": %d}'):format(table.concat(fields, ", "), settled_bytes())
end

return M
