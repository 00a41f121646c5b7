-- The current buffer's language server.
local M = {}

M.ENCODING = "utf-16"

function M.client()
  return vim.lsp.get_clients({ name = "repotune", bufnr = 0 })[1]
end

function M.at_cursor()
  return vim.lsp.util.make_position_params(0, M.ENCODING)
end

function M.notify(method, params)
  local client = M.client()
  if client then
    client:notify(method, params)
  end
end

--- Ask the server, and return a function that cancels the request. After that, or an error, nothing is called.
function M.request(method, params, on_result)
  local client = M.client()
  local is_pending = true
  local _, id = client:request(method, params, function(failure, result)
    local is_wanted = is_pending
    is_pending = false
    if is_wanted and result and not failure then
      on_result(result)
    end
  end, vim.api.nvim_get_current_buf())
  return function()
    if is_pending and id then
      client:cancel_request(id)
    end
    is_pending = false
  end
end

--- Return a text that changes with the buffer, its content and the cursor.
function M.moment()
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  return table.concat({ vim.api.nvim_get_current_buf(), vim.b.changedtick, row, column }, " ")
end

return M
