-- Runs a hot loop over each builtin. Loop N is the chunk "groupG/N", with ten in a group, all on its line 1.
-- os.clock is left out: it is nearly all a system call, and so short a loop may get no sample of its own.
local calls = [[
assert(i) type(i) next(map) pairs(map) ipairs(list) getmetatable(map) setmetatable(map,nil) getfenv(0)
rawget(map,"a") rawset(map,"a",i) rawequal(i,1) unpack(list) select(2,i,i) tonumber("12.5") tostring(i)
tostring(map) pcall(type,i) xpcall(type,type,i) loadstring("") collectgarbage("count") newproxy(false)
math.abs(i) math.floor(i/3) math.ceil(i/3) math.sqrt(i) math.log10(i) math.exp(1/i) math.sin(i) math.cos(i)
math.tan(i) math.asin(1/i) math.atan(i) math.sinh(1/i) math.frexp(i) math.modf(i/3) math.log(i) math.atan2(i,2)
math.pow(i,0.3) math.fmod(i,7.5) math.ldexp(i,2) math.min(i,2) math.max(i,2) math.random() math.randomseed(i)
bit.tobit(i) bit.bnot(i) bit.bswap(i) bit.lshift(i,2) bit.rol(i,2) bit.band(i,7) bit.tohex(i)
string.byte(text,2) string.char(65) string.sub(text,2,4) string.rep("a",3) string.reverse(text)
string.lower(text) string.upper(text) string.dump(empty) string.find(text,"to",1,true) string.find(text,"%s")
string.match(text,"%a+") string.gmatch(text,"%a") string.gsub(text,"o","0") string.format("%d",i)
string.format("%q",text) string.format("%p",map) table.maxn(list) table.insert(list,1,table.remove(list))
table.concat(list) table.sort(list) coroutine.status(thread) coroutine.running() coroutine.create(empty)
coroutine.resume(thread) coroutine.wrap(empty) os.time() os.date("!%Y") os.getenv("NONE")
os.difftime(i,1) io.type(io.stdout) io.write("") io.stdout:flush() debug.getinfo(1,"l") debug.traceback()
debug.getmetatable(map) debug.getregistry() jit.status()
]]
local prelude = [[local map, list, text, empty = { a = 1 }, { 1, 2, 3 }, "some words to look at", function() end
  local thread = coroutine.create(function() while true do coroutine.yield() end end)]]

local function spin(loop)
  local stop = os.clock() + 0.01
  repeat loop() until os.clock() > stop
end
jit.off(spin)

local number = 0
for call in calls:gmatch("%S+") do
  local source = ("%s return function() for i = 1, 500 do local _ = %s end end"):format(prelude:gsub("\n", ""), call)
  local name = ("group%d/%d"):format(number / 10, number)
  print(name, call)
  spin(assert(loadstring(source, "@" .. name))())
  number = number + 1
end
