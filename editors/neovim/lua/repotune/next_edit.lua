-- The next edit: it is asked for after a pause, drawn in place, and taken with one key to go there and one to apply it.
local habits = require("repotune.habits")
local keys = require("repotune.keys")
local options = require("repotune.options")
local server = require("repotune.server")

local M = {}

local PAUSE_MS = 400

local namespace = vim.api.nvim_create_namespace("repotune.next_edit")
local timer = assert(vim.uv.new_timer())
local cancel_request = function() end

---@class repotune.Piece
---@field from [integer, integer] A row from 0, and a column in bytes.
---@field to [integer, integer]
---@field lines string[]

---@type { buffer: integer, tick: integer, pieces: repotune.Piece[], distance: integer }?
local current = nil

local function row_and_column(position)
  local line = vim.api.nvim_buf_get_lines(0, position.line, position.line + 1, false)[1]
  if not line then -- LSP's last line break has a line behind it
    return { position.line - 1, #vim.fn.getline("$") }
  end
  return { position.line, vim.str_byteindex(line, server.ENCODING, position.character, false) }
end

local function piece_of(edit)
  local from = row_and_column(edit.range.start)
  return { from = from, to = row_and_column(edit.range["end"]), lines = vim.split(edit.newText, "\r?\n") }
end

local function lines_from_cursor(pieces)
  local row = vim.api.nvim_win_get_cursor(0)[1] - 1
  return math.max(0, pieces[1].from[1] - row, row - pieces[#pieces].to[1])
end

local function draw_piece(piece)
  local removed = { end_row = piece.to[1], end_col = piece.to[2], hl_group = "RepotuneRemoved" }
  vim.api.nvim_buf_set_extmark(0, namespace, piece.from[1], piece.from[2], removed)
  local lines = vim.tbl_map(function(line)
    return { { line, "RepotuneAdded" } }
  end, piece.lines)
  local added = { virt_text = lines[1], virt_text_pos = "inline", virt_lines = vim.list_slice(lines, 2) }
  vim.api.nvim_buf_set_extmark(0, namespace, piece.to[1], piece.to[2], added)
end

local function draw()
  vim.api.nvim_buf_clear_namespace(0, namespace, 0, -1)
  for _, piece in ipairs(current.pieces) do
    draw_piece(piece)
  end
  local key = options.get().keys.accept or "<Plug>(repotune-accept)"
  local hint = current.distance == 0 and "to apply" or ("to the edit at line %d"):format(current.pieces[1].from[1] + 1)
  local chunks = { { (" %s %s"):format(key, hint), "RepotuneHint" } }
  vim.api.nvim_buf_set_extmark(0, namespace, vim.api.nvim_win_get_cursor(0)[1] - 1, 0, { virt_text = chunks })
  keys.set_wanted("next_edit", true)
end

local function may_offer()
  local mode = vim.api.nvim_get_mode().mode
  return (mode == "n" or mode == "i") and habits.allow_offers()
end

local function is_valid()
  return current and current.buffer == vim.api.nvim_get_current_buf() and current.tick == vim.b.changedtick
end

function M.dismiss()
  timer:stop()
  cancel_request()
  if current and vim.api.nvim_buf_is_valid(current.buffer) then
    vim.api.nvim_buf_clear_namespace(current.buffer, namespace, 0, -1)
  end
  current = nil
  keys.set_wanted("next_edit", false)
end

local function ask(buffer, tick)
  local function is_unchanged()
    return vim.api.nvim_get_current_buf() == buffer and vim.b.changedtick == tick and may_offer()
  end

  if not (is_unchanged() and server.client()) then
    return
  end
  cancel_request = server.request("repotune/nextEdit", server.at_cursor(), function(edits)
    if #edits > 0 and is_unchanged() and not habits.is_in_indentation() then
      local pieces = vim.tbl_map(piece_of, edits)
      current = { buffer = buffer, tick = tick, pieces = pieces, distance = lines_from_cursor(pieces) }
      draw()
    end
  end)
end

--- Ask once the user has paused.
function M.expect()
  if is_valid() then
    return
  end
  M.dismiss()
  if options.get().next_edits then
    local buffer = vim.api.nvim_get_current_buf()
    local tick = vim.b.changedtick
    timer:start(PAUSE_MS, 0, function()
      vim.schedule(function()
        ask(buffer, tick)
      end)
    end)
  end
end

--- Follow the cursor and the mode. Whoever moves away from the edit does not want it.
function M.refresh()
  if not current then
    return
  end
  local distance = is_valid() and may_offer() and lines_from_cursor(current.pieces)
  local first = current.pieces[1].from
  local has_jumped = vim.deep_equal(vim.api.nvim_win_get_cursor(0), { first[1] + 1, first[2] })
  if not distance or distance > current.distance or (habits.is_in_indentation() and not has_jumped) then
    return M.dismiss()
  end
  current.distance = distance
  draw()
end

local function end_undo_step()
  vim.go.undolevels = vim.go.undolevels
end

local function apply(pieces)
  M.dismiss()
  end_undo_step()
  for index = #pieces, 1, -1 do
    local piece = pieces[index]
    vim.api.nvim_buf_set_text(0, piece.from[1], piece.from[2], piece.to[1], piece.to[2], piece.lines)
  end
  end_undo_step()
  local first = pieces[1]
  local column = #first.lines[#first.lines] + (#first.lines == 1 and first.from[2] or 0)
  vim.api.nvim_win_set_cursor(0, { first.from[1] + #first.lines, column })
end

--- Go to the edit, or apply it if the cursor is there. Return false if there is none.
function M.take()
  if not is_valid() then
    return false
  end
  if lines_from_cursor(current.pieces) == 0 then
    apply(current.pieces)
  else
    local from = current.pieces[1].from
    vim.cmd("normal! m'")
    vim.api.nvim_win_set_cursor(0, { from[1] + 1, from[2] })
    vim.cmd("normal! zv")
    M.refresh()
  end
  return true
end

return M
