-- CPU time on request, and the truth about it.
local work = { spent = {} }

local function spin(rounds)
  local sum = 0
  for i = 1, rounds do sum = (sum + i) % 65521 end
  return sum
end

-- Burns about that many seconds, and credits `account` with what it really took.
function work.burn(seconds, account)
  local start = os.clock()
  repeat spin(math.random(5000, 15000)) until os.clock() - start >= seconds
  if account then work.spent[account] = (work.spent[account] or 0) + os.clock() - start end
end

-- Prints the accounts as JSON.
function work.report()
  local items = {}
  for account, seconds in pairs(work.spent) do items[#items + 1] = ("%q: %f"):format(account, seconds) end
  print("{" .. table.concat(items, ", ") .. "}")
end

return work
