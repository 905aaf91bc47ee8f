-- Functions inlined in root traces, with guards and without, on every line a mark.
local sqrt, floor = math.sqrt, math.floor

local function guarded(x)
  x = x + 1
  if x < 0 then return 0 end
  x = sqrt(x * x + 9)
  if x < 0 then return 0 end
  return x
end

local function straight(x)
  x = x + 1
  x = sqrt(x * x + 9)
  x = x + 1
  return x
end

local function twice(x)
  x = straight(x)
  x = x + 1
  return straight(x)
end

local function constant()
  return 2
end

local function choose(x, flag)
  if flag then
    x = x + 1
  else
    x = x + 2
  end
  return x
end

local Counter = {}
Counter.__index = Counter

function Counter:add(amount)
  self.value = self.value + amount
  self.calls = self.calls + 1
  return self
end

function Counter:get()
  return self.value + 1
end

local library = {}

function library.scale(x, list, index)
  x = x + list[index]
  x = x + list[index + 1] * 2
  return x + (floor(x) % 3 + 1)
end

local function adder(amount)
  return function(x)
    x = x + amount
    return x
  end
end

local adders = { adder(1), adder(2), adder(3), adder(4) }
local counter = setmetatable({ value = 0, calls = 0 }, Counter)
local weights = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13 }
local total = 0

local function accumulate(amount)
  total = total + amount
end

local loops = {
  function(x)
    for _ = 1, 12 do
      x = guarded(x)
      x = guarded(x)
    end
    return x
  end,
  function(x)
    for _ = 1, 12 do
      x = twice(straight(x))
      x = x + constant()
      x = choose(choose(x, true), false)
    end
    return x
  end,
  function(x)
    counter.value = x
    for i = 1, 12 do
      counter:add(1):add(i)
      counter.value = counter:get()
    end
    return counter.value
  end,
  function(x)
    for i = 1, 12 do
      x = library.scale(x, weights, i)
      x = library.scale(x, weights, 1)
      x = adders[i % 4 + 1](x)
    end
    return x
  end,
  function(x)
    total = x
    local i = 0
    while i < 12 do
      accumulate(1)
      accumulate(2)
      i = i + 1
    end
    return total
  end,
  function(x)
    for _, weight in ipairs(weights) do
      x = straight(x + weight)
    end
    for _, weight in pairs(weights) do
      x = guarded(x + weight)
    end
    return x
  end,
  function(x)
    for _ = 1, 12 do
      local object = setmetatable({ value = x, calls = 0 }, Counter)
      x = object:add(1):get()
      for _ = 1, 2 do
        x = straight(x)
      end
    end
    return x
  end,
}

local function round(x)
  for i = 1, #loops do
    x = loops[i](x)
  end
  return x
end
jit.off(round)

return { round = round, rounds = 10, warm_up = 40 }
