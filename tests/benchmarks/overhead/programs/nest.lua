-- Returns a function that calls `leaf` under `depth` Lua frames, made of up to 20 different functions.
return function(depth, leaf)
  local source = {}
  for i = 1, 20 do
    source[i] = ("function(inner) return function(n) return (inner(n)) end end, -- %d"):format(i)
  end
  local makers = assert(load("return {\n" .. table.concat(source, "\n") .. "\n}", "@nested.lua"))()
  for level = 1, depth do
    leaf = makers[level % #makers + 1](leaf)
    jit.off(leaf)
  end
  return leaf
end
