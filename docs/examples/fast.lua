-- Sums up a web server's access log: the bytes sent for each route, and the worst stretch of response times.
local WINDOW = 200

---@alias Route { path: string, bytes: integer }
---@alias Request { path: string, bytes: integer, milliseconds: integer }

---@type Route[], string[]
local routes, log = {}, {}
for i = 1, 40 do routes[i] = { path = "/api/v1/resource" .. i, bytes = 0 } end
for i = 1, 10000 do
  log[i] = ("10.0.0.%d GET %s %d %d"):format(i % 250, routes[i * 7 % 40 + 1].path, i * 37 % 9000, i * i % 997)
end

---@param lines string[]
---@return Request[]
local function parse(lines)
  ---@type Request[]
  local requests = {}
  for i, line in ipairs(lines) do
    local slash = assert(line:find("/", 1, true))
    local first = assert(line:find(" ", slash, true))
    local second = assert(line:find(" ", first + 1, true))
    local path, bytes, time = line:sub(slash, first - 1), line:sub(first + 1, second - 1), line:sub(second + 1)
    requests[i] = { path = path, bytes = tonumber(bytes, 10), milliseconds = tonumber(time, 10) }
  end
  return requests
end

---@type table<string, Route>
local route_by_path = {}
for _, route in ipairs(routes) do route_by_path[route.path] = route end

---@param requests Request[]
local function tally(requests)
  for _, request in ipairs(requests) do
    local route = route_by_path[request.path]
    route.bytes = route.bytes + request.bytes
  end
end

---@param requests Request[]
---@return number milliseconds
local function worst_stretch(requests)
  local worst, sum = 0, 0
  for last = 1, #requests do
    local leaving = last > WINDOW and requests[last - WINDOW].milliseconds or 0
    sum = sum + requests[last].milliseconds - leaving
    worst = math.max(worst, sum)
  end
  return worst / WINDOW
end

local worst = 0.0
for _ = 1, 50 do
  local requests = parse(log)
  tally(requests)
  worst = math.max(worst, worst_stretch(requests))
end
print(("%s sent %d bytes; worst mean response: %.1f ms"):format(routes[1].path, routes[1].bytes, worst))
