-- Stands in for tests/hosts/scenario.lua. Each step is a zone, and one VM of each process records some steps.
local scenario = (function()
  -- @SCENARIO@
end)()

local ljprof = dofile("@FOLDER@/ljprof.lua")
local step, is_recording, has_tried = scenario.scenario_step, false, false

local function stop()
  if is_recording then assert(ljprof.stop()) end
  is_recording = false
end

function scenario.scenario_step()
  if not has_tried then
    local name = assert(io.open("/proc/self/stat")):read("*n")
    local message
    is_recording, message = ljprof.start { output = "@FOLDER@/part-" .. name .. ".data", frequency = 4000 }
    assert(is_recording or message:find("already recording"), message)
    has_tried = true
  end
  ljprof.zone("step", step)
  if is_recording and ljprof.counters().samples > 600 then stop() end
end

return scenario
