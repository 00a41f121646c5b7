-- The functions that mappings and status lines call. Each action returns whether it had anything to do.
local habits = require("repotune.habits")
local next_edit = require("repotune.next_edit")
local options = require("repotune.options")
local suggestion = require("repotune.suggestion")

local M = {}

M.status = require("repotune.status").text
M.ask = suggestion.ask_by_hand

function M.accept()
  return suggestion.accept("all") or next_edit.take()
end

--- Accept, unless Tab has its usual work to do: in a menu, in a snippet, or where the line still needs indenting.
function M.accept_unless_claimed()
  local indentation = (suggestion.rest() or ""):match("^[ \t]*")
  local needs_indenting = habits.is_in_indentation() and vim.fn.strdisplaywidth(indentation) >= vim.fn.shiftwidth()
  return not (habits.claim(options.get().keys.accept) or needs_indenting) and M.accept()
end

function M.accept_word()
  return suggestion.accept("word")
end

function M.accept_line()
  return suggestion.accept("line")
end

function M.next()
  return suggestion.cycle(1)
end

function M.previous()
  return suggestion.cycle(-1)
end

function M.dismiss()
  suggestion.dismiss()
  next_edit.dismiss()
  return true
end

return M
