-- What the user is in the middle of, and must find as it is without this plugin.
local M = {}

local VIMSCRIPT_QUESTIONS = {
  "coc#pum#visible()",
  "vsnip#available(1)",
  "UltiSnips#CanExpandSnippet()",
  "UltiSnips#CanJumpForwards()",
}

local function is_in_snippet()
  local luasnip = package.loaded.luasnip
  local mini = rawget(_G, "MiniSnippets")
  return vim.snippet.active({ direction = 1 })
    or luasnip and luasnip.locally_jumpable(1)
    or mini and mini.session.get() ~= nil
end

local function cmp_wants(key)
  local cmp = package.loaded.cmp
  return cmp and cmp.get_config and cmp.visible() and cmp.get_config().mapping[key] ~= nil
end

--- Its default preset has Tab only for snippets.
local function blink_wants(key)
  local blink = package.loaded["blink.cmp"]
  if not (blink and blink.is_menu_visible()) then
    return false
  end
  local keymap = require("blink.cmp.config").keymap
  return keymap[key] or key ~= "<Tab>" or keymap.preset == "super-tab"
end

local function has_snippet_to_expand()
  local luasnip = package.loaded.luasnip
  return luasnip and luasnip.expandable()
end

local function vimscript_plugin_wants_tab()
  return vim.iter(VIMSCRIPT_QUESTIONS):any(function(question)
    return vim.fn.exists("*" .. question:match("^[^(]*")) == 1 and vim.fn.eval(("!!%s"):format(question)) == 1
  end)
end

--- A macro must replay as it was recorded, so nothing is offered while one is.
function M.allow_offers()
  local is_in_macro = vim.fn.reg_recording() ~= "" or vim.fn.reg_executing() ~= ""
  return vim.bo.modifiable and not (is_in_macro or vim.o.paste or vim.fn.pumvisible() == 1 or is_in_snippet())
end

--- Plugins open their menus at nearly every word, so a suggestion stays beside one. The key is theirs if they use it.
function M.claim(key)
  if not M.allow_offers() or cmp_wants(key) or blink_wants(key) then
    return true
  end
  return key == "<Tab>" and M.is_typing() and (has_snippet_to_expand() or vimscript_plugin_wants_tab())
end

function M.is_typing()
  return vim.api.nvim_get_mode().mode == "i"
end

function M.is_in_indentation()
  local column = vim.api.nvim_win_get_cursor(0)[2]
  return M.is_typing() and not vim.api.nvim_get_current_line():sub(1, column):find("%S")
end

return M
