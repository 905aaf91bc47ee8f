-- Calls server.lua's procedures on the port arg[1] for arg[2] seconds, and prints the number of calls.
local clock = require("clock")

local server = require("net.box").connect("127.0.0.1:" .. arg[1])
local deadline, calls = clock.monotonic() + tonumber(arg[2]), 0

-- The server's cost for a call depends on how many arrive together, so every batch has the same size.
local ASYNC = { is_async = true }
while clock.monotonic() < deadline do
  local answers = {}
  for _ = 1, 32 do
    local id = math.random(2000)
    table.insert(answers, server:call("bank.transfer", { id, math.random(2000), math.random(50) }, ASYNC))
    table.insert(answers, server:call("bank.statement", { id }, ASYNC))
    table.insert(answers, server:call("bank.rename", { id, "holder " .. calls }, ASYNC))
  end
  for _, answer in ipairs(answers) do assert(answer:wait_result()) end
  calls = calls + #answers
end
print(calls .. " requests")
os.exit(0)
