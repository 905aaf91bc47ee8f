-- An API gateway: it checks a token and a quota, picks a route, and answers with JSON, a page or an upstream's data.
local json = require("cjson")
local lrucache = require("resty.lrucache")
local template = require("gateway.template")

local gateway, routes, users = {}, {}, lrucache.new(200)
local upstream_port

local catalog = template("catalog", [[
<h1>{{ page.title }}</h1>
<table>{% for _, item in ipairs(page.items) do %}
<tr><td>{{ item.name }}</td><td>{{ ("%.2f"):format(item.price) }}</td></tr>{% end %}
</table>]])

local function route(method, pattern, handler)
  routes[#routes + 1] = { method = method, pattern = "^" .. pattern .. "$", handler = handler }
end

local function call_upstream(path)
  local socket = ngx.socket.tcp()
  assert(socket:connect("127.0.0.1", upstream_port))
  assert(socket:send({ "GET /upstream/", path, " HTTP/1.1\r\nHost: upstream\r\n\r\n" }))
  local head = assert(socket:receiveuntil("\r\n\r\n")())
  local body = assert(socket:receive(tonumber(head:match("Content%-Length: (%d+)"))))
  socket:setkeepalive()
  return json.decode(body)
end

for version = 1, 12 do
  route("GET", "/v" .. version .. "/retired/(\\w+)", function() ngx.exit(ngx.HTTP_GONE) end)
end

route("GET", "/users/(\\d+)", function(id)
  local user = users:get(id) or { id = tonumber(id), name = "user " .. id, roles = { "read", "write" } }
  users:set(id, user)
  return "application/json", json.encode(user)
end)

route("POST", "/orders/(\\d+)", function(id)
  ngx.req.read_body()
  local order, total = json.decode(ngx.req.get_body_data()), 0
  table.sort(order.items, function(one, other) return one.price < other.price end)
  for _, item in ipairs(order.items) do total = total + item.price * item.count end
  return "application/json", json.encode({ id = id, total = total, items = order.items, by = ngx.ctx.client })
end)

route("GET", "/catalog/(\\d+)", function(id)
  local items = {}
  for i = 1, tonumber(ngx.req.get_uri_args().rows) do
    items[i] = { name = ("Nuts & bolts <%d>"):format(id * i), price = id / i }
  end
  return "text/html", catalog({ title = "Shelf " .. id, items = items })
end)

route("GET", "/stock/(\\d+)", function(id)
  local available = {}
  for _, item in ipairs(call_upstream(id).stock) do
    if item.count > 0 then available[item.sku:upper()] = item.price end
  end
  return "application/json", json.encode(available)
end)

function gateway.start(port)
  upstream_port = port
  require("peer").start(ngx.worker.pid())
  local ready = assert(io.open(ngx.config.prefix() .. "ready", "w"))
  ready:write(ngx.worker.pid(), "\n")
  ready:close()
end

function gateway.admit()
  local client = ngx.decode_base64(ngx.req.get_headers().authorization:match("^Bearer (.+)"))
  ngx.ctx.client = client
  ngx.header["X-Request-Id"] = ngx.md5(client .. ngx.shared.quotas:incr(client, 1, 0))
end

function gateway.serve()
  local method, path = ngx.req.get_method(), ngx.var.uri
  for _, candidate in ipairs(routes) do
    local match = candidate.method == method and ngx.re.match(path, candidate.pattern, "jo")
    if match then
      local content_type, body = candidate.handler(match[1])
      ngx.header.content_type, ngx.header.content_length = content_type, #body
      return ngx.print(body)
    end
  end
  return ngx.exit(ngx.HTTP_NOT_FOUND)
end

return gateway
