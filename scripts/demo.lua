-- A program with three kinds of work: arithmetic that compiles, a loop that does not, and garbage.
local text = ("the quick brown fox jumps over the lazy dog "):rep(200)

local function escape_time(x0, y0)
  local x, y = 0, 0
  for step = 1, 200 do
    x, y = x * x - y * y + x0, 2 * x * y + y0
    if x * x + y * y > 4 then return step end
  end
  return 0
end

local function mandelbrot(size)
  local sum = 0
  for row = 1, size do
    for column = 1, size do
      sum = sum + escape_time(3 * column / size - 2, 2 * row / size - 1)
    end
  end
  return sum
end

local function count_words(document)
  local counts = {}
  for word in document:gmatch("%a+") do
    local function bump() counts[word] = (counts[word] or 0) + 1 end
    bump()
  end
  return counts.the
end

local function render_rows(count)
  local rows = {}
  for i = 1, count do
    rows[i] = { id = i, label = "row " .. i }
  end
  return #rows
end

local rounds = 0
repeat
  mandelbrot(60)
  for _ = 1, 4 do count_words(text) end
  render_rows(3000)
  rounds = rounds + 1
until os.clock() > 2
print(rounds .. " rounds")
