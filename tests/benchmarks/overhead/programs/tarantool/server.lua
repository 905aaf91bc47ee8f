-- Serves a small bank's stored procedures. The arguments are a directory and a port.
local json = require("json")
local peer = require("peer")
local ACCOUNTS = 2000

box.cfg({ work_dir = arg[1], listen = "127.0.0.1:" .. arg[2], wal_mode = "none", log_level = 2 })
local accounts, ledger = box.schema.space.create("accounts"), box.schema.space.create("ledger")
accounts:create_index("id")
ledger:create_index("id")
ledger:create_index("account", { parts = { 2, "unsigned" }, unique = false })
for id = 1, ACCOUNTS do
  accounts:insert({ id, 1000, json.encode({ name = "holder " .. id, tags = { "retail", "eu" } }) })
end

local bank, entries = {}, 0

function bank.transfer(from, to, amount)
  return box.atomic(function()
    accounts:update(from, { { "-", 2, amount } })
    accounts:update(to, { { "+", 2, amount } })
    entries = entries + 1
    return ledger:replace({ entries % (5 * ACCOUNTS), from, to, amount })[1]
  end)
end

function bank.statement(id)
  local lines = {}
  for _, entry in ledger.index.account:pairs(id):take(10) do
    lines[#lines + 1] = ("%d to %d: %.2f"):format(entry[2], entry[3], entry[4])
  end
  table.sort(lines)
  return { balance = accounts:get(id)[2], lines = lines }
end

function bank.rename(id, name)
  local profile = json.decode(accounts:get(id)[3])
  profile.name = name:gsub("^%l", string.upper)
  return accounts:update(id, { { "=", 3, json.encode(profile) } })
end

rawset(_G, "bank", bank)
box.schema.user.grant("guest", "read,write,execute", "universe")
box.ctl.on_shutdown(peer.stop)

peer.start(box.info.pid)
local ready = assert(io.open("ready", "w"))
ready:write(box.info.pid, "\n")
ready:close()
