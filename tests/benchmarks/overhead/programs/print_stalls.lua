-- Prints the length of each sample under a stack of arg[1] frames, of which about 8 are native.
local watch = require("stalls")
local stalls = require("nest")(tonumber(arg[1]) - 9, watch)(2e9)
print(table.concat(stalls, " "))
