-- A configuration that uses what Neovim ships: it loads the runtime's Lua modules, and opens and highlights a file.
local peer = require("peer")
peer.start(vim.fn.getpid())

local runtime = vim.env.VIMRUNTIME
for _, folder in ipairs({ "lsp", "treesitter" }) do
  for name in vim.fs.dir(runtime .. "/lua/vim/" .. folder) do
    if name:match("^%l.*%.lua$") then require("vim." .. folder .. "." .. name:sub(1, -5)) end
  end
end
vim.diagnostic.config({ virtual_text = true })

vim.api.nvim_create_autocmd("VimEnter", {
  nested = true,
  callback = function()
    vim.cmd.edit(runtime .. "/lua/vim/lsp.lua")
    local tree = vim.treesitter.get_parser(0, "lua"):parse(true)[1]
    local captures = 0
    for _ in vim.treesitter.query.get("lua", "highlights"):iter_captures(tree:root(), 0) do
      captures = captures + 1
    end
    peer.stop()
    vim.cmd(captures > 0 and "qall!" or "cquit")
  end,
})
