-- Programs put together at random from everyday statements, with a mark on most lines. ORACLE_SEED picks others.
local FUNCTIONS, LOOPS = 24, 12

local seed = tonumber(os.getenv("ORACLE_SEED")) or 1

local function random(count)
  seed = (seed * 48271 + 11) % 2147483647
  return math.floor(seed / 256) % count + 1
end

-- $F is an earlier function, $N a small number and $K a field's name. In scope are x and the integer i.
local simple = {
  "x = x + $N",
  "x = x + i",
  "x = (x + $N) + i * $N",
  "x = sqrt(x * x + 4096) + 1", -- the root alone, squared by the next such line, would not be a new number
  "x = x - -$N",
  "x = x + list[i]",
  "x = x + list[i % 4 + 1] * $N",
  "x = x + record.$K",
  "x = x + record.inner.$K",
  "x = x + (record.absent or $N)",
  "x = x + #list",
  "x = x + (i % $N + 1)",
  "x = x + (math.floor(x) % 4 + 1)",
  "x = x + (band(i + $N, 3) + 1)",
  "x = x + math.min(i, $N)",
  "x = x + #words[i % 2 + 1]",
  "x = x + words[1]:byte(i % 2 + 1)",
  "x = x + object:amount()",
  "x = x + proxy[i]",
  "x = x + numbers[i]",
  "x = x + point.x",
  "record.$K = i",
  "list[i] = $N",
  "numbers[i] = i",
  "count = count + 1",
  "scratch.last = { i, $N }",
  "scratch.name = words[2] .. i",
  "do local pair = { x, i }\nx = pair[1] + pair[2] end",
  "do local shifted = x + $N\nx = shifted + 1 end",
}
local calls = {
  "x = $F(x, i)",
  "x = $F(x + $N, i) + 1",
  "x = $F(x, $N)",
  "x = module.$F(x, i)",
  "x = select(2, pcall($F, x, i))",
  "x = apply($F, x, i)",
}
local conditions = { "i % $N == 0", "i > $N", "x > 0", "record.absent", "not record.absent", "list[i] ~= $N", "flag" }

local function pick(templates, level)
  return (templates[random(#templates)]:gsub("%$(%u)", function(kind)
    if kind == "F" then return "f" .. random(math.min(level, 8)) + math.max(level - 8, 0) % 5 end
    return kind == "N" and random(7) + 1 or ({ "a", "b", "c" })[random(3)]
  end))
end

local function block(lines, level, length)
  for _ = 1, length do
    local kind = random(10)
    if kind <= 2 and level > 0 then
      lines[#lines + 1] = pick(calls, level)
    elseif kind == 3 and length > 1 then
      lines[#lines + 1] = "if " .. pick(conditions) .. " then"
      block(lines, level, 1)
      lines[#lines + 1] = "else"
      block(lines, level, 1)
      lines[#lines + 1] = "end"
    else
      lines[#lines + 1] = pick(simple)
    end
  end
end

local lines = { [[
local ffi, band, sqrt = require("ffi"), require("bit").band, math.sqrt
local list, words, module, scratch = { 1, 2, 3, 4, 5, 6, 7, 8 }, { "one", "other" }, {}, {}
local record = { a = 1, b = 2, c = 3, inner = { a = 1, b = 2, c = 3 } }
local numbers, point = ffi.new("double[9]", 1), ffi.new("struct { int x; }", 2)
local count, flag = 0, true
local object = setmetatable({ value = 2 }, { __index = { amount = function(self)
  return self.value + 1
end } })
local proxy = setmetatable({}, { __index = function(_, key)
  return key + 1
end })
local function apply(f, ...)
  return f(...)
end]] }
for number = 1, FUNCTIONS do
  lines[#lines + 1] = ("local function f%d(x, i)"):format(number)
  block(lines, number - 1, random(5))
  lines[#lines + 1] = number > 1 and random(6) == 1 and pick({ "return $F(x + 1, i)" }, number - 1) or "return x + 1"
  lines[#lines + 1] = ("end module.f%d = f%d"):format(number, number)
end
lines[#lines + 1] = "return {"
for _ = 1, LOOPS do
  lines[#lines + 1] = "function(x) for i = 1, 8 do"
  block(lines, FUNCTIONS, random(4))
  lines[#lines + 1] = ("x = f%d(x, i)\nend return x end,"):format(random(FUNCTIONS))
end
local source = table.concat(lines, "\n") .. "\n}"
if os.getenv("ORACLE_PRINT_SOURCE") then io.stderr:write(source, "\n") end
local loops = assert(loadstring(source, "=generated"))()

local function round(x)
  for i = 1, #loops do
    x = loops[i](x)
  end
  return x
end
jit.off(round)

return { round = round, rounds = 2, warm_up = 100 }
