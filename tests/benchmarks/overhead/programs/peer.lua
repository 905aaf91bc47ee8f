-- Runs jit.p in hosts that have no -jp option. $JIT_P holds that option's value; without it this does nothing.
local mode, output = (os.getenv("JIT_P") or ""):match("([^,]*),(.*)")
local peer = {}

function peer.start(pid)
  if mode then require("jit.p").start(mode, output .. "." .. pid) end
end

function peer.stop()
  if mode then require("jit.p").stop() end
end

return peer
