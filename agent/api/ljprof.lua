--- ljprof, from inside the program: start and stop a recording, and label samples with zones.
local ljprof = {}

local error, pcall, type = error, pcall, type

--- The long options of `ljprof record`, with `_` for `-`.
---@class ljprof.Options
---@field output? string The capture (default "ljprof.data").
---@field frequency? integer Samples a second and thread, 1 to 10000.
---@field mode? "cpu"|"wall"|"alloc"
---@field coroutines? boolean In wall mode, also count the time of suspended coroutines.
---@field stacks? "mixed"|"lua"|"leaf"|"none"
---@field timer? "auto"|"perf"|"posix"
---@field signal? "PROF"|"URG"
---@field precise? boolean
---@field jit_events? boolean
---@field zone_times? boolean
---@field alloc_interval? integer
---@field duration? number
---@field rotate? number
---@field on_rotate? string
---@field perf_map? boolean
---@field jitdump? boolean
---@field buffer_size? integer

--- In sampling periods, or bytes in alloc mode.
---@class ljprof.Counters
---@field samples integer
---@field overruns integer The part of `samples` that had no signal of its own.
---@field lost integer Left out of `samples`, because a buffer was full.
---@field states table<string, integer> `samples` by what the VM was doing: trace, interpreter, gc and so on.

---@class (private) ljprof.Native
---@field start fun(...: string): true?, string?
---@field stop fun(): true?, string?
---@field counters fun(): ljprof.Counters
---@field push fun(zones: any, name: string, length: integer): integer
---@field pop fun(zones: any)
---@field pop_to fun(zones: any, depth: integer)
---@field zones_address number
---@field push_address number
---@field pop_address number
---@field pop_to_address number

--- A process must have one agent only, so the bare name comes first: it finds one that is loaded already.
---@return ljprof.Native
local function load_native()
  local folder = debug.getinfo(1, "S").source:match("^@(.*/)") or "./"
  local failures = {} ---@type string[]
  for _, place in ipairs { "", folder .. "../../../lib/", folder } do
    local open, failure = package.loadlib(place .. "libljprof.so", "luaopen_ljprof_native")
    if open then
      return open() or error("ljprof cannot read or call this Lua VM: `ljprof doctor -- COMMAND` says why", 0)
    end
    failures[#failures + 1] = failure
  end
  error("ljprof cannot load its agent: add its folder to LD_LIBRARY_PATH\n\t" .. table.concat(failures, "\n\t"), 0)
end

local native = load_native()

--- A call of a C function ends a trace, while a call through the FFI becomes part of it. The interpreter is
--- faster with the former.
---@return any zones
---@return fun(zones: any, name: string, length: integer): integer push
---@return fun(zones: any) pop
---@return fun(zones: any, depth: integer) pop_to
local function zone_functions()
  local jit = package.loaded.jit ---@type jitlib?
  local has_ffi, ffi = false, nil
  if jit and jit.status() then has_ffi, ffi = pcall(require, "ffi") end
  if not (has_ffi and ffi) then return nil, native.push, native.pop, native.pop_to end
  local cast = ffi.cast ---@type fun(type: string, address: number): any
  return cast("void *", native.zones_address),
    cast("int32_t (*)(void *, const char *, size_t)", native.push_address),
    cast("void (*)(void *)", native.pop_address),
    cast("void (*)(void *, int32_t)", native.pop_to_address)
end

local zones, push, pop, pop_to = zone_functions()

--- Starts recording every thread of the process. After an error, nothing has changed.
---@param options? ljprof.Options
---@return true? started
---@return string? message
function ljprof.start(options)
  if options ~= nil and type(options) ~= "table" then
    return nil, "the options must be a table, not a " .. type(options)
  end
  local given, items = options or {}, {} ---@type table<any, any>, string[]
  for name, value in pairs(given) do
    local kind = type(value)
    if kind ~= "string" and kind ~= "number" and kind ~= "boolean" then
      return nil, ("%s must be a string, a number or a boolean, not a %s"):format(tostring(name), kind)
    end
    local item = tostring(name) .. "=" .. tostring(value)
    if item:find("\0", 1, true) then return nil, tostring(name) .. " must not hold a NUL byte" end
    items[#items + 1] = item
  end
  return native.start(unpack(items))
end

--- Stops recording. The capture is whole when this returns true.
---@return true? stopped
---@return string? message
function ljprof.stop()
  return native.stop()
end

--- This process's counts in the recording that is under way, or else in the last one.
---@return ljprof.Counters
function ljprof.counters()
  return native.counters()
end

--- Labels the samples of the running coroutine until the matching pop, or until the coroutine ends.
---@param name string
function ljprof.zone_push(name)
  if type(name) ~= "string" then error("a zone's name must be a string, not a " .. type(name), 2) end
  push(zones, name, #name)
end

--- Ends the running coroutine's innermost zone, if it has one.
function ljprof.zone_pop()
  pop(zones)
end

---@param depth integer
---@param succeeded boolean
---@param ... any
---@return any ...
local function leave_zone(depth, succeeded, ...)
  pop_to(zones, depth)
  if not succeeded then error((...), 0) end
  return ...
end

--- Calls fn(...) in a zone, and returns its results. However it ends, so do the zone and any left open in it.
---@param name string
---@param fn function
---@param ... any
---@return any ...
function ljprof.zone(name, fn, ...)
  if type(name) ~= "string" then error("a zone's name must be a string, not a " .. type(name), 2) end
  return leave_zone(push(zones, name, #name), pcall(fn, ...))
end

return ljprof
