-- Which of the editor's events lead to what.
local habits = require("repotune.habits")
local keys = require("repotune.keys")
local next_edit = require("repotune.next_edit")
local server = require("repotune.server")
local status = require("repotune.status")
local suggestion = require("repotune.suggestion")

local M = {}

local group = vim.api.nvim_create_augroup("repotune", {})

local function on(events, callback)
  vim.api.nvim_create_autocmd(events, {
    group = group,
    callback = function()
      callback() -- a result would delete the autocommand
    end,
  })
end

local function refresh()
  suggestion.refresh()
  next_edit.refresh()
end

local function announce_cursor()
  if not habits.is_typing() and server.client() then
    server.notify("repotune/cursorMoved", server.at_cursor())
  end
end

--- An edit that has been undone is not offered again.
local function follow_change()
  local is_undone = vim.fn.changenr() < (vim.b.repotune_change or 0)
  vim.b.repotune_change = vim.fn.changenr()
  refresh()
  if server.client() and not is_undone then
    next_edit.expect()
  end
end

on({ "TextChanged", "TextChangedI" }, follow_change)
on({ "CursorMoved", "CursorMovedI", "TextChangedP" }, refresh)
on({ "BufEnter", "CursorHold" }, announce_cursor)
-- At these events the mode, the cursor or the menu has not settled yet.
on({ "ModeChanged", "CompleteChanged", "CompleteDone", "RecordingEnter" }, vim.schedule_wrap(refresh))
on("BufLeave", function()
  require("repotune").dismiss()
end)

function M.attach(buffer)
  keys.map_asking(buffer)
  status.join_default_statusline()
  vim.schedule(function()
    announce_cursor()
    refresh()
  end)
end

return M
