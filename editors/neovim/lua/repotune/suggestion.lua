-- Ghost text: asking for it, drawing what is left of it as the user types, and accepting it.
local habits = require("repotune.habits")
local keys = require("repotune.keys")
local server = require("repotune.server")

local M = {}

local BY_HAND = 1
local AUTOMATIC = 2
local WORD = "^%s*[%w_\128-\255]+"
local SIGNS = "^%s*[^%w_%s\128-\255]+"

local namespace = vim.api.nvim_create_namespace("repotune.suggestion")

---@class repotune.Suggestion
---@field buffer integer
---@field origin integer The extmark at which the texts start. It follows an import that is added above.
---@field before string The line up to the origin.
---@field after string The line from the cursor on.
---@field token string The token under which further lines arrive.
---@field is_manual boolean
---@field texts string[] The alternatives, which are empty until the server has answered.
---@field choice integer
---@field drawing? integer
---@field is_counted? boolean
---@field first_step? { by: integer, from: string } The step that the alternatives were asked for.
---@field cancel? function

---@type repotune.Suggestion?
local current = nil
local num_requests = 0
local asked_at = ""

local function cursor()
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  return row - 1, column
end

--- Return what has been inserted since the request, or nil if anything else has happened.
local function typed_text()
  if not current or current.buffer ~= vim.api.nvim_get_current_buf() then
    return nil
  end
  local row, column = cursor()
  local first_row, first_column = unpack(vim.api.nvim_buf_get_extmark_by_id(0, namespace, current.origin, {}))
  if not first_row or row < first_row or (row == first_row and column < first_column) then
    return nil
  end
  local before = vim.api.nvim_buf_get_text(0, first_row, 0, first_row, first_column, {})[1]
  if before ~= current.before or vim.api.nvim_get_current_line():sub(column + 1) ~= current.after then
    return nil
  end
  return table.concat(vim.api.nvim_buf_get_text(0, first_row, first_column, row, column, {}), "\n")
end

--- Return the part of the suggestion that has not been typed yet, if there is one.
function M.rest()
  local typed = habits.is_typing() and typed_text()
  local text = typed and current.texts[current.choice]
  if text and #text > #typed and vim.startswith(text, typed) then
    return text:sub(#typed + 1)
  end
end

local function draw(rest)
  local lines = vim.tbl_map(function(line)
    return { { line, "RepotuneSuggestion" } }
  end, vim.split(rest, "\n"))
  if #current.texts > 1 then
    table.insert(lines[#lines], { (" (%d/%d)"):format(current.choice, #current.texts), "RepotuneHint" })
  end
  local row, column = cursor()
  current.drawing = vim.api.nvim_buf_set_extmark(0, namespace, row, column, {
    id = current.drawing,
    virt_text = lines[1],
    virt_text_pos = "inline",
    virt_lines = vim.list_slice(lines, 2),
    hl_mode = "combine",
  })
  keys.set_wanted("suggestion", true)
  if not current.is_counted then
    current.is_counted = true
    server.notify("repotune/shown", vim.empty_dict())
  end
end

local function clear()
  if current then
    current.cancel()
    if vim.api.nvim_buf_is_valid(current.buffer) then
      vim.api.nvim_buf_clear_namespace(current.buffer, namespace, 0, -1)
    end
  end
  current = nil
  keys.set_wanted("suggestion", false)
end

--- Take the lines so far of a long suggestion, or the whole answer.
function M.receive(token, list)
  if not current or current.token ~= token then
    return
  end
  current.texts = vim.tbl_map(function(item)
    return (item.insertText:gsub("\r\n", "\n"))
  end, list.items)
  local step = current.first_step
  if step and current.texts[1] and vim.startswith(current.texts[1], step.from) then
    current.choice = step.by % #current.texts + 1
  end
  local rest = habits.allow_offers() and M.rest()
  if rest then
    draw(rest)
  else
    clear()
  end
end

local function ask(trigger_kind)
  clear()
  asked_at = server.moment()
  num_requests = num_requests + 1
  local token = "repotune/" .. num_requests
  local row, column = cursor()
  local line = vim.api.nvim_get_current_line()
  local params = server.at_cursor()
  params.context = { triggerKind = trigger_kind }
  params.repotune = trigger_kind == AUTOMATIC and { progress = token } or nil
  current = {
    buffer = vim.api.nvim_get_current_buf(),
    origin = vim.api.nvim_buf_set_extmark(0, namespace, row, column, { right_gravity = false }),
    before = line:sub(1, column),
    after = line:sub(column + 1),
    token = token,
    is_manual = trigger_kind == BY_HAND,
    texts = {},
    choice = 1,
    cancel = server.request("textDocument/inlineCompletion", params, function(list)
      M.receive(token, list)
    end),
  }
end

local function may_ask()
  return habits.is_typing() and habits.allow_offers() and server.client() ~= nil
end

--- Follow a key: go on with the suggestion if it was typed, and else ask for another.
function M.refresh()
  if not may_ask() then
    asked_at = ""
    return clear()
  end
  local rest = M.rest()
  if rest then
    draw(rest)
  elseif server.moment() ~= asked_at then
    ask(AUTOMATIC)
  end
end

function M.ask_by_hand()
  if may_ask() then
    ask(BY_HAND)
  end
end

--- Hide the suggestion until the text or the cursor changes.
function M.dismiss()
  asked_at = server.moment()
  clear()
end

--- An automatic request has no alternatives, so they are asked for first.
function M.cycle(step)
  if not M.rest() then
    return false
  end
  if not current.is_manual then
    local first_step = { by = step, from = M.rest() }
    ask(BY_HAND)
    current.first_step = first_step
    current.is_counted = true -- it is the same offer
    return true
  end
  repeat
    current.choice = (current.choice - 1 + step) % #current.texts + 1
  until M.rest()
  draw(M.rest())
  return true
end

local function part_of(rest, amount)
  if amount == "word" then
    return rest:match(WORD) or rest:match(SIGNS) or rest
  end
  return amount == "line" and rest:match("^\n*[^\n]*") or rest
end

--- A paste is part of the insertion for `.` and undo, and is neither indented again nor given closing brackets.
---@param amount "all"|"line"|"word"
function M.paste(amount)
  vim.opt.eventignore:remove("InsertCharPre")
  local rest = M.rest()
  if not rest then
    return
  end
  local report = server.at_cursor()
  report.text = part_of(rest, amount)
  report.whole = report.text == rest
  vim.api.nvim_paste(report.text, false, -1)
  server.notify("repotune/accepted", report)
  if report.whole then
    clear()
  end
end

--- After a cursor key only typing begins a new insertion, so a character is typed and taken back first.
function M.accept(amount)
  if not M.rest() then
    return false
  end
  vim.opt.eventignore:append("InsertCharPre") -- or a completion plugin would open its menu for that character
  local pasting = ("_<BS><Cmd>lua require('repotune.suggestion').paste('%s')<CR>"):format(amount)
  vim.api.nvim_feedkeys(vim.keycode(pasting), "in", false)
  return true
end

return M
