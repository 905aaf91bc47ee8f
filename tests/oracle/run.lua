-- Runs one scenario under the oracle: luajit run.lua SCENARIO.lua [OPTION[=VALUE]]...
--
-- A scenario returns a table:
--   round(x)     does the work once, and returns x. Each arithmetic step on x must give a number that the run has
--                not seen: those numbers mark the position inside traces.
--   rounds       how many to step, at scale 1
--   warm_up      how many to run first, so that the stepped ones run in traces
--   around(f)    optional: calls f, which steps, from wherever it likes
local oracle = require("oracle")

local options = {}
for i = 2, #arg do
  local name, value = arg[i]:match("^([%w_]+)=?(.*)$")
  options[name] = value == "" or value
end

if options.fence then
  oracle.fence()
end

if options.jit then
  require("jit.opt").start("hotloop=3", "hotexit=2")
else
  jit.off()
end

local scenario = dofile(arg[1])

local function repeat_rounds(x, rounds)
  for _ = 1, rounds do
    x = scenario.round(x) + 1
  end
  return x
end
jit.off(repeat_rounds)

local function step()
  oracle.step(options, repeat_rounds, math.pi, math.ceil(scenario.rounds * (tonumber(options.scale) or 1)))
end

repeat_rounds(math.exp(1), options.jit and scenario.warm_up or 0)
if scenario.around then scenario.around(step) else step() end
