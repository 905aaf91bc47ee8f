-- For wrk: asks the gateway's four routes in turn, and prints the number of answers. Any bad answer is a failure.
local requests, sent = {}, 0

function init()
  local headers = { Authorization = "Bearer Y2xpZW50LTE=" }
  for id = 1, 500 do
    local items = {}
    for i = 1, 8 do
      items[i] = ('{"sku":"s%d","count":%d,"price":%d.5}'):format(id + i, i, id * i % 97)
    end
    local order = '{"items":[' .. table.concat(items, ",") .. "]}"
    table.insert(requests, wrk.format("GET", "/users/" .. id, headers))
    table.insert(requests, wrk.format("POST", "/orders/" .. id, headers, order))
    table.insert(requests, wrk.format("GET", "/catalog/" .. id .. "?rows=20", headers))
    table.insert(requests, wrk.format("GET", "/stock/" .. id, headers))
  end
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function done(summary)
  local errors = summary.errors
  print(summary.requests .. " requests")
  if errors.status + errors.connect + errors.read + errors.write > 0 then os.exit(1) end
end
