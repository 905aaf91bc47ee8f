-- Runs one kind of work, arg[1], in equal slices for arg[2] seconds. Prints the CPU time of the median slice,
-- which a noisy neighbour moves less than the mean, and the CPU time of the whole run.
local function arithmetic(n)
  local x = 1
  for i = 1, n do x = (x * 31 + i) % 65521 end
  return x
end

local kept = {}

local function garbage(n)
  for i = 1, n do kept[i % 5000 + 1] = { i, "item" .. i % 1000 } end
  return #kept
end

local kinds = {
  compiled = { arithmetic, 3e6 },
  interpreted = { arithmetic, 1.5e6 },
  garbage = { garbage, 2e5 },
  deep = { require("nest")(200, arithmetic), 3e6 },
}

if arg[1] == "interpreted" then jit.off(arithmetic) end
local work, size = unpack(kinds[arg[1]])
local slices = {}
repeat
  local start = os.clock()
  work(size)
  slices[#slices + 1] = os.clock() - start
until start > tonumber(arg[2])
table.sort(slices)
print(slices[math.ceil(#slices / 2)], os.clock())
