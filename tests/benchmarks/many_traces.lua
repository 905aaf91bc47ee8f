-- many_traces.lua COUNT MICROSECONDS: compiles COUNT different loops, and runs each for that long.
local count, seconds = tonumber(arg[1]), tonumber(arg[2]) / 1e6
local SOURCE = [[
local t = {a = 1, b = 2, c = 3}
local function mix(x, i) if x > t.c then return (x * %d + i) %% 1000003 end return x + t.a + t.b end
return function() local x = 0 for i = 1, 5000 do x = mix(mix(x, i), t.b) end return x end]]

local function run_for_a_while(work)
  local deadline = os.clock() + seconds
  repeat work() until os.clock() > deadline
end
jit.off(run_for_a_while)

for number = 1, count do
  run_for_a_while(assert(loadstring(SOURCE:format(number + 30), "=loop" .. number))())
end
