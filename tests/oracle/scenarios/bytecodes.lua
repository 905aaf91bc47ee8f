-- Each bytecode on plain values, along each of its branches.
local shared, text, number, flag = 0, "", 0, false

local function order(a, b)
  local count = 0
  if a < b then count = count + 1 end
  if a <= b then count = count + 1 end
  if not (a < b) then count = count + 1 end -- luacheck: ignore 581
  if not (a <= b) then count = count + 1 end -- luacheck: ignore 581
  return count
end

local function equality(a, b)
  local count = 0
  if a == b then count = count + 1 end
  if a ~= b then count = count + 1 end
  if a == "a" then count = count + 1 end
  if a ~= "a" then count = count + 1 end
  if a == 1 then count = count + 1 end
  if a ~= 1 then count = count + 1 end
  if a == nil then count = count + 1 end
  if a ~= nil then count = count + 1 end
  if a then count = count + 1 end
  if not a then count = count + 1 end
  local either, both, neither = a or b, a and b, not a
  return count, either, both, neither
end

local function arithmetic(a, b)
  local with_constant = (a + 2) + (a - 2) + (a * 2) + (a / 2) + (a % 2)
  local from_constant = (2 + a) + (2 - a) + (2 * a) + (2 / a) + (2 % a)
  return with_constant + from_constant + (a + b) + (a - b) + (a * b) + (a / b) + (a % b) + a ^ b + -a
end

local function upvalues(value)
  local a, b, c, d
  shared = value
  text = "text"
  number = 1.5
  flag = true
  local function closure()
    return a, b, c, d, value
  end
  return closure(), shared, text, number, flag
end

local function tables(key)
  local list = { 1, 2, 3, nil, 5 }
  local record = { a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8 }
  local empty = {}
  list[1], list[4], list[9] = list[2], list[4], list[9]
  list[key], record[key], empty[key] = list[key], record[key], 1
  record.a, record.z, empty.a = record.h, record.y, record.b
  record.b, record.c, record.d, record.e, record.f = nil, record.g, record.f, record.e, record.d
  record.b = #list + #"text"
  _G.oracle_global = _G.oracle_global or 1
  oracle_global = oracle_global + 1 -- luacheck: globals oracle_global
  return list, record, empty, { key, unpack(list, 1, 3) }, { unpack(list, 1, 0) }
end

local function next_of(list, key)
  return next(list, key)
end

local function iterate(iterator, subject)
  local count = 0
  for _ in iterator(subject) do count = count + 1 end
  return count
end

local function loops(step)
  local sum = 0
  for i = 1, 3 do sum = sum + i end
  for i = 3, 1, -1 do sum = sum + i end
  for i = 1, 0, step do sum = sum + i end
  for i = 0, 1, step do sum = sum + i end
  for i = "1", "2" do sum = sum + i end
  for _, value in pairs({ 1, nil, 3, a = 1, b = 2, c = 3 }) do sum = sum + value end
  for _, value in ipairs({ 1, 2 }) do sum = sum + value end
  for _, value in next_of, { 1 } do sum = sum + value end
  while sum > 10 do sum = sum - 8 end
  repeat sum = sum - 4 until sum < 0
  return sum + iterate(pairs, { 1 }) .. "" .. step
end

-- The compiler expects pairs() here to be the builtin, and the interpreter takes that back.
local function despecialise()
  local chunk = loadstring("local pairs = ... for _ in pairs({ 1 }) do end")
  chunk(pairs)
  chunk(ipairs)
end

local values = { 1, 2, 0 / 0, "a", "b", true, false, {}, {}, print, newproxy(), newproxy() }
local huge_table = loadstring("return { " .. string.rep("print, ", 2100) .. "}, nil")
local has_built_huge_table = false

local function round(x)
  for _, pair in ipairs({ { 1, 2 }, { 2, 1 }, { 1, 1 }, { "a", "b" }, { "b", "a" } }) do
    order(pair[1], pair[2])
    x = x + 1
  end
  for i = 1, #values do
    equality(values[i], values[i])
    equality(values[i], values[i + 1])
    x = x + 1
  end
  equality(nil, 1)
  for _, operand in ipairs({ 3, -3, 0.5, "3", 2 ^ 60 }) do
    arithmetic(operand, 2)
    arithmetic(2, operand)
    upvalues(operand)
    x = x + 1
  end
  for _, key in ipairs({ 1, 4, 20, 1.5, "a", "q", true }) do
    tables(key)
    x = x + 1
  end
  loops(1)
  loops(-1)
  despecialise()
  if not has_built_huge_table then
    has_built_huge_table = huge_table() ~= nil
  end
  return x
end

return { round = round, rounds = 1, warm_up = 40 }
