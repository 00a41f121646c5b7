-- The answers to the server's questions about names and definitions, from the user's other language servers.
local server = require("repotune.server")

local M = {}

local TIMEOUT_MS = 2000
local MAX_NAMES = 4096
local Kind = vim.lsp.protocol.CompletionItemKind
local IS_NO_NAME = { [Kind.Text] = true, [Kind.Snippet] = true, [Kind.Keyword] = true }

local function params_for(client, buffer, asked)
  local row = asked.position.line
  local line = vim.api.nvim_buf_get_lines(buffer, row, row + 1, false)[1] or ""
  local byte = vim.str_byteindex(line, server.ENCODING, asked.position.character, false)
  local position = { line = row, character = vim.str_utfindex(line, client.offset_encoding, byte, false) }
  return { textDocument = asked.textDocument, position = position }
end

--- Return the first list that any other server answers with. Neovim runs a request's handler as a coroutine.
local function first_answer(method, asked)
  local buffer = vim.uri_to_bufnr(asked.textDocument.uri)
  local clients = vim.tbl_filter(function(client)
    return client.name ~= "repotune"
  end, vim.lsp.get_clients({ bufnr = buffer, method = method }))
  if #clients == 0 then
    return {}
  end

  local handler = coroutine.running()
  local pending = {}
  local finish = vim.schedule_wrap(function(answer)
    local waiting = handler
    handler = nil
    for client, id in pairs(waiting and pending or {}) do
      client:cancel_request(id)
    end
    if waiting then
      coroutine.resume(waiting, answer)
    end
  end)
  for _, client in ipairs(clients) do
    local _, id = client:request(
      method,
      params_for(client, buffer, asked),
      vim.schedule_wrap(function(_, result)
        pending[client] = nil
        local answer = type(result) == "table" and (result.items or result) or {}
        if next(answer) or not next(pending) then
          finish(answer)
        end
      end),
      buffer
    )
    pending[client] = id
  end
  vim.defer_fn(function()
    finish({})
  end, TIMEOUT_MS)
  return coroutine.yield()
end

function M.names(asked)
  local names = {}
  for _, item in ipairs(first_answer("textDocument/completion", asked)) do
    if not IS_NO_NAME[item.kind] and #names < MAX_NAMES then
      table.insert(names, vim.trim(item.label))
    end
  end
  return names
end

function M.definitions(asked)
  local answer = first_answer("textDocument/" .. asked.kind, asked)
  return vim.tbl_map(function(place)
    return { uri = place.targetUri or place.uri, line = (place.targetRange or place.range).start.line }
  end, vim.islist(answer) and answer or { answer })
end

return M
