-- What the user is in the middle of, and must find as it is without this plugin.
local M = {}

local function is_in_snippet()
  local luasnip = package.loaded.luasnip
  local mini = rawget(_G, "MiniSnippets")
  return vim.snippet.active({ direction = 1 })
    or luasnip and luasnip.locally_jumpable(1)
    or mini and mini.session.get() ~= nil
end

local function has_menu_of_a_plugin()
  local cmp = package.loaded.cmp
  local blink = package.loaded["blink.cmp"]
  return cmp and cmp.visible and cmp.visible() or blink and blink.is_menu_visible()
end

--- A macro must replay as it was recorded, so nothing is offered while one is.
function M.allow_offers()
  local is_in_macro = vim.fn.reg_recording() ~= "" or vim.fn.reg_executing() ~= ""
  return vim.bo.modifiable and not (is_in_macro or vim.o.paste or vim.fn.pumvisible() == 1 or is_in_snippet())
end

--- Plugins open their menus at nearly every word, so a suggestion stays on screen beside one, but leaves it the key.
function M.claim_the_accept_key()
  return not M.allow_offers() or has_menu_of_a_plugin()
end

function M.is_typing()
  return vim.api.nvim_get_mode().mode == "i"
end

function M.is_in_indentation()
  local column = vim.api.nvim_win_get_cursor(0)[2]
  return M.is_typing() and not vim.api.nvim_get_current_line():sub(1, column):find("%S")
end

return M
