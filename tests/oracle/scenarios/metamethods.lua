-- Each metamethod and its continuation, from bytecode and from the C API.
local oracle = require("oracle")

local Box = {}
local total = 0

local function step(x)
  total = total + 1
  return x
end

for _, name in ipairs({ "add", "sub", "mul", "div", "mod", "pow", "unm", "concat", "len" }) do
  Box["__" .. name] = function(a)
    total = total + 1
    return a
  end
end

function Box.__index(_, key)
  return step(key)
end

function Box.__newindex()
  total = total + 1
end

local answer = true

function Box.__lt()
  total = total + 1
  return answer
end

function Box.__eq()
  total = total + 1
  return answer
end

function Box.__call(_, x, ...)
  total = total + 1
  return x, ...
end

local a, b = setmetatable({ nil, 2 }, Box), setmetatable({}, Box)
local proxy = newproxy(true)
getmetatable(proxy).__len = Box.__len
getmetatable(proxy).__index = Box.__index
getmetatable(proxy).__newindex = Box.__newindex
local silent = setmetatable({}, { __index = function() end, __add = function() end, __concat = rawequal })
local heir = setmetatable({ 1, nil, 3, gone = 1 }, { __index = { inherited = 1 }, __newindex = {} })
local bare, other = setmetatable({ 1, nil, 3, gone = 1 }, {}), setmetatable({}, {})
heir.gone, bare.gone = nil, nil
local in_environment = setfenv(loadstring("missing = missing"), b)

local function arithmetic()
  local _ = a + 1
  _ = 1 - a
  _ = a * b
  _ = a / 2, 2 % a, a ^ b
  _ = -a
  _ = #proxy
  _ = a .. "x"
  _ = silent + 1, silent .. "x"
end

-- The compiler's work on this is in gaps/concatenation.lua.
local function concatenate()
  local _ = "x" .. "y" .. a .. b .. 1
end
jit.off(concatenate)

local function compare()
  answer = not answer
  local _ = a < b
  _ = a <= b
  _ = not (a < b) -- luacheck: ignore 581
  _ = a == b
  _ = a ~= b
  _ = bare == other, bare ~= other, other == bare
end

local function index(subject, key)
  local _ = subject.name, subject.gone
  _ = subject[1], subject[2]
  _ = subject[key]
  subject.name = nil
  subject.gone = nil
  subject[1], subject[2] = 1, nil
  subject[key] = nil
end

local function tail_call(x)
  return a(x, 1)
end

local function round(x)
  total = x
  for key = 1, 4 do
    arithmetic()
    compare()
    index(a, key)
    a(1, 2)
    tail_call(1)
    total = total + 1
  end
  for _, subject in ipairs({ proxy, heir, bare, silent }) do
    index(subject, 2)
    index(subject, "name")
  end
  concatenate()
  in_environment()
  pcall(a, 1)
  for _ in a do end
  oracle.operate(a, b)
  return total
end

return { round = round, rounds = 3, warm_up = 60 }
