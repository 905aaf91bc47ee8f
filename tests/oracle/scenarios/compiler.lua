-- The compiler at work: counting, recording, optimizing, assembling, leaving and linking traces, and giving up.
local source = [[
  local x = ...
  local function add(y)
    return y + 1
  end
  for i = 1, 12 do
    x = add(x)
    if i > 7 then
      x = x + 1
    end
  end
  local turns = 0
  while turns < 6 do
    x = x + #os.date("!a", 0)
    turns = turns + 1
  end
  for _, value in ipairs({ 1, 1, 1, 1, 1, 1 }) do
    x = x + value
  end
  for _, value in pairs({ 1, 1, 1, 1, 1, 1 }) do
    x = x + value
  end
  for _ = 1, 5 do
    x = (function() return x + 1 end)()
  end
  local next_step = coroutine.wrap(function()
    while true do
      coroutine.yield(1)
    end
  end)
  for _ = 1, 8 do
    x = x + next_step()
  end
  return x
]]

local function round(x)
  x = loadstring(source, "=generated")(x)
  jit.flush()
  return x
end

return { round = round, rounds = 1 }
