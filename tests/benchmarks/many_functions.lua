-- many_functions.lua FILES FUNCTIONS LINES [ITERATIONS [one-line]]
-- Writes FILES modules of FUNCTIONS functions of LINES lines, and calls them in turn, for ITERATIONS in all.
local files, functions, lines = tonumber(arg[1]), tonumber(arg[2]), tonumber(arg[3])
local iterations = tonumber(arg[4]) or 2e8
local line_end = arg[5] == "one-line" and " " or "\n"
local GROUP = 500 -- a function holds only so many others
jit.off()

local function write_module(path)
  local file = assert(io.open(path, "w"))
  local body = ("x = x + 1 --[[some text to make the line of a usual length]]" .. line_end):rep(lines)
  file:write("local M = {}", line_end)
  for f = 1, functions do
    if f % GROUP == 1 then file:write(f > 1 and "end)()" or "", line_end, ";(function()", line_end) end
    file:write("function M.f", f, "(n) local x = 0", line_end, body,
      "for i = 1, n do x = (x * 31 + i) % 1000003 end return x end", line_end)
  end
  file:write("end)()", line_end, "return M\n")
  file:close()
end

local modules = {}
for m = 1, files do
  write_module("module" .. m .. ".lua")
  modules[m] = dofile("module" .. m .. ".lua")
end
for f = 1, functions do
  for m = 1, files do modules[m]["f" .. f](iterations / files / functions) end
end
