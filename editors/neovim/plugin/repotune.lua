-- The commands and mappings. All else is loaded when a file is first opened.
if vim.g.loaded_repotune then
  return
end
vim.g.loaded_repotune = true

if vim.fn.has("nvim-0.12") == 0 then
  vim.notify("repotune needs Neovim 0.12 or later.", vim.log.levels.WARN)
  return
end

local function commands()
  return require("repotune.commands")
end

local function add_command(name, description, run, options)
  vim.api.nvim_create_user_command(name, run, vim.tbl_extend("error", options or {}, { desc = description }))
end

add_command("RepotuneWhy", "Say why there is no suggestion", function()
  commands().why()
end)
add_command("RepotuneOn", "Turn suggestions on for this file", function()
  commands().switch("on")
end)
add_command("RepotuneOff", "Turn suggestions off for an hour, this language or a folder", function(given)
  commands().off(given.fargs[1], given.fargs[2])
end, {
  nargs = "*",
  complete = function(begun, line)
    return commands().complete_off(begun, line)
  end,
})
add_command("RepotuneTrain", "Train on this repository", function()
  commands().train()
end)
add_command("RepotuneReport", "Open the report of the training", function()
  commands().report()
end)
add_command("RepotuneRestart", "Start the language server again", function()
  commands().restart()
end)

for _, action in ipairs({ "accept", "accept_word", "accept_line", "next", "previous", "ask", "dismiss" }) do
  local name = ("<Plug>(repotune-%s)"):format((action:gsub("_", "-")))
  vim.keymap.set({ "i", "n" }, name, function()
    require("repotune")[action]()
  end)
end

vim.api.nvim_set_hl(0, "RepotuneSuggestion", { link = "ComplHint", default = true })
vim.api.nvim_set_hl(0, "RepotuneRemoved", { link = "DiffDelete", default = true })
vim.api.nvim_set_hl(0, "RepotuneAdded", { link = "DiffAdd", default = true })
vim.api.nvim_set_hl(0, "RepotuneHint", { link = "ComplHintMore", default = true })

vim.lsp.enable("repotune")
