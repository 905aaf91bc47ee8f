-- Compiles text with {{ expression }} and {% statement %} to a function of `page`.
local entities = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;" }

local function escape(value)
  return (tostring(value):gsub('[&<>"]', entities))
end

return function(name, text)
  local code = { "local escape = ... return function(page) local out = {}" }
  for literal, kind, inside in (text .. "{% %}"):gmatch("(.-){([{%%])(.-)[}%%]}") do
    code[#code + 1] = ("out[#out + 1] = %q"):format(literal)
    code[#code + 1] = kind == "{" and ("out[#out + 1] = escape(%s)"):format(inside) or inside
  end
  code[#code + 1] = "return table.concat(out) end"
  return assert(load(table.concat(code, "\n"), "=" .. name))(escape)
end
