-- Side traces, stitched traces, recursion, and traces that return to a frame below them.
local function rarely(x)
  x = x + 3
  return x
end

local function branch(x, i)
  x = x + 1
  if i % 3 == 0 then
    x = rarely(x)
  elseif i % 4 == 0 then
    x = x + 2
    return rarely(x)
  end
  x = x + 1
  return x
end

local function outer(x, i)
  x = branch(x + 1, i)
  return x + 1
end

local function leave(x)
  x = x + 1
  os.time()
  x = x + 1
  return x
end

local function inner_loop(x)
  for _ = 1, 8 do
    x = x + 1
  end
  return x + 1
end

local function up_and_down(x, depth)
  if depth == 0 then
    return x + 1
  end
  x = up_and_down(x + 1, depth - 1)
  return x + 1
end

local function tail_recursive(x, count)
  if count == 0 then
    return x
  end
  x = x + 1
  return tail_recursive(x, count - 1)
end

local function tree(x, depth)
  if depth < 2 then
    return x + 1
  end
  x = tree(x, depth - 1)
  return tree(x + 1, depth - 2) + 1
end

local function with_varargs(x, ...)
  for _ = 1, 6 do
    local first, second = ...
    x = x + first
    x = x + second
  end
  return x
end

local function protected_branch(x, i)
  local _, result = pcall(branch, x, i)
  return result + 1
end

local parts = {
  function(x)
    for i = 1, 24 do x = outer(x, i) end
    return x
  end,
  function(x)
    for i = 1, 12 do x = protected_branch(x, i) end
    return x
  end,
  function(x)
    for _ = 1, 6 do
      x = leave(x)
      x = leave(x + 1)
    end
    return x
  end,
  function(x)
    for _ = 1, 6 do
      x = inner_loop(x)
      x = rarely(x)
    end
    return x
  end,
  function(x) return up_and_down(x, 20) + 1 end,
  function(x) return tail_recursive(x, 20) + 1 end,
  function(x) return tree(x, 7) + 1 end,
  function(x) return with_varargs(x, 1, 2) + 1 end,
}

local function round(x)
  for i = 1, #parts do
    x = parts[i](x)
  end
  return x
end
jit.off(round)

return { round = round, rounds = 8, warm_up = 60 }
