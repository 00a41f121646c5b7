-- Keys are mapped only while something is on screen. At any other time they are the user's, untouched.
local options = require("repotune.options")

local M = {}

local DESCRIPTION = "repotune, while it offers something"

local wanted_by = {}
local held = nil

local function release()
  local released = held
  held = nil
  if not (released and vim.api.nvim_buf_is_valid(released.buffer)) then
    return
  end
  vim.api.nvim_buf_call(released.buffer, function()
    for key, earlier in pairs(released.earlier) do
      if vim.fn.maparg(key, released.mode, false, true).desc == DESCRIPTION then
        vim.keymap.del(released.mode, key, { buffer = 0 })
        if earlier.buffer == 1 then
          vim.fn.mapset(released.mode, false, earlier)
        end
      end
    end
  end)
end

local function pass_on(key)
  -- A plugin that has wrapped our mapping would hand the key back for ever.
  local flags = held and "im" or "in"
  local count = vim.v.count > 0 and vim.fn.mode() == "n" and tostring(vim.v.count) or ""
  require("repotune").dismiss()
  vim.api.nvim_feedkeys(count .. vim.keycode(key), flags, false)
end

local function hold(mode)
  held = { buffer = vim.api.nvim_get_current_buf(), mode = mode, earlier = {} }

  local function map(key, action)
    if key and not held.earlier[key] then
      held.earlier[key] = vim.fn.maparg(key, mode, false, true)
      vim.keymap.set(mode, key, function()
        if not action() then
          pass_on(key)
        end
      end, { buffer = 0, nowait = true, desc = DESCRIPTION })
    end
  end

  local keys = options.get().keys
  local repotune = require("repotune")
  map(keys.accept, repotune.accept_unless_claimed)
  if mode == "n" then
    map("<Esc>", function() end)
    return
  end
  for _, action in ipairs({ "accept_word", "accept_line", "next", "previous", "dismiss" }) do
    map(keys[action], repotune[action])
  end
end

--- Say whether a part of the plugin has something on screen.
function M.set_wanted(part, is_wanted)
  wanted_by[part] = is_wanted or nil
  local mode = vim.fn.mode()
  if held and not (next(wanted_by) and held.mode == mode and held.buffer == vim.api.nvim_get_current_buf()) then
    release()
  end
  if next(wanted_by) and not held and (mode == "n" or mode == "i") then
    hold(mode)
  end
end

--- The key that asks by hand must work while nothing is on screen, so it is taken only if it is free.
function M.map_asking(buffer)
  local key = options.get().keys.ask
  vim.api.nvim_buf_call(buffer, function()
    if key and vim.fn.maparg(key, "i") == "" then
      vim.keymap.set("i", key, "<Plug>(repotune-ask)", { buffer = 0 })
    end
  end)
end

return M
