-- The builtins that are written in assembly or bytecode, their fallbacks in C, and some that are C throughout.
local bit = require("bit")

local plain = setmetatable({}, {})
local guarded = setmetatable({}, { __metatable = false, a = 1, b = 2, c = 3, d = 4, e = 5, f = 6 })
local named = setmetatable({}, { __tostring = function() return "named" end })
local proxy = newproxy(true)

local function basics()
  for _, value in ipairs({ 1, "1", true, plain, guarded, named, {}, proxy, print }) do
    assert(value, type(value), getmetatable(value))
    tostring(value)
    tonumber(value)
  end
  tonumber("ff", 16)
  setmetatable(setmetatable({}, plain), nil)
  rawget(plain, 1)
  rawset(plain, 1, rawequal(plain, plain) and nil)
  local list = { 1, 2, [10] = 3, a = 4 }
  local sparse = {}
  sparse[2], sparse[1] = 2, 1
  next(list, next(list, next(list, next(list, next(list)))))
  next({})
  for _ in ipairs(sparse) do end
  for _ in ipairs({ 1, nil }) do end
  for _ in ipairs({}) do end
  pairs(plain)
  ipairs(plain)
  return select(2, unpack(list))
end

local unary = { "abs", "floor", "ceil", "sqrt", "log", "log10", "exp", "sin", "cos", "tan", "asin", "acos", "atan",
  "sinh", "cosh", "tanh", "frexp", "modf", "deg", "rad" }
local binary = { "pow", "atan2", "fmod", "ldexp", "min", "max", "log" }

local function mathematics()
  for _, name in ipairs(unary) do
    math[name](0.5)
    math[name]("1")
  end
  for _, name in ipairs(binary) do
    math[name](2, 3)
  end
  return math.min(3, 2, 1), math.max(1, "2", 3), math.floor(-0.5), math.ceil(-0.5), math.floor(2 ^ 60),
    math.ceil(2 ^ 60)
end

local function bits()
  for _, name in ipairs({ "tobit", "bnot", "bswap" }) do
    bit[name](5)
    bit[name]("5")
  end
  for _, name in ipairs({ "band", "bor", "bxor", "lshift", "rshift", "arshift", "rol", "ror" }) do
    bit[name](5, 3, 1)
    bit[name](5, "3")
  end
end

local function upper(word)
  return word:upper()
end

local function before(a, b)
  return a < b
end

local function strings(text)
  for _, range in ipairs({ { 1 }, { 2, 3 }, { -3, -2 }, { -30, 30 }, { 0, -30 }, { 4, 2 }, { "1", "2" } }) do
    text:sub(unpack(range))
  end
  local _ = text:byte(), text:byte(1, 2), (""):byte(), string.char(65), string.char(65, 66)
  _ = text:len(), text:reverse(), text:lower(), text:upper(), text:rep(2), string.len(12), string.upper(12)
  for _ in text:gmatch("%a+") do end
  return text:gsub("%a+", upper), text:find("two"), string.format("%d %s", 1, named)
end

local function lists()
  local list = { 3, 1, 2 }
  table.sort(list, before)
  table.insert(list, 4)
  table.remove(list)
  table.remove(list, 1)
  table.foreachi(list, rawequal)
  table.foreach(list, function() end)
  table.move(list, 1, 2, 8)
  table.move({ [8] = 1 }, 8, 9, 1)
  return table.getn(list), table.concat(list, ",", 1, 2)
end

local function round(x)
  basics()
  mathematics()
  bits()
  strings("one two")
  lists()
  for _ = 1, 4 do
    x = math.sqrt(x * x + 64)
    x = x + math.abs(-1) + (math.floor(x) % 2 + 1)
    x = x + #string.format("%d", x)
    x = x + #("one"):gsub("%a+", upper)
  end
  return x
end

return { round = round, rounds = 2, warm_up = 40 }
