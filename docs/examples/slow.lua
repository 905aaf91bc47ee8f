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
    ---@type string, string, string
    local path, bytes, time = line:match("(/%S*) (%d+) (%d+)$")
    requests[i] = { path = path, bytes = tonumber(bytes, 10), milliseconds = tonumber(time, 10) }
  end
  return requests
end

---@param wanted fun(route: Route): boolean
---@return Route
local function find_route(wanted)
  for _, route in ipairs(routes) do
    if wanted(route) then return route end
  end
  error("no such route")
end

---@param requests Request[]
local function tally(requests)
  for _, request in ipairs(requests) do
    local route = find_route(function(route) return route.path == request.path end)
    route.bytes = route.bytes + request.bytes
  end
end

---@param requests Request[]
---@return number milliseconds
local function worst_stretch(requests)
  local worst = 0
  for last = WINDOW, #requests do
    local sum = 0
    for i = last - WINDOW + 1, last do sum = sum + requests[i].milliseconds end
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
