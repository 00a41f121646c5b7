-- What the server last said of itself, for the status line and for `:RepotuneWhy`.
local options = require("repotune.options")
local server = require("repotune.server")

local M = {}

local by_client = {}
local failure = nil
local has_joined = false

function M.receive(client_id, status)
  local earlier = by_client[client_id]
  by_client[client_id] = status
  failure = nil
  if not earlier or earlier.text ~= status.text then
    vim.api.nvim_exec_autocmds("User", { pattern = "RepotuneStatus", modeline = false })
    vim.cmd.redrawstatus({ bang = true })
  end
end

function M.forget(client_id)
  by_client[client_id] = nil
end

--- Note why there is no server, and say so once.
function M.fail(detail)
  failure = { state = "failed", text = "Failed", detail = detail }
  vim.notify_once("repotune: " .. detail, vim.log.levels.WARN)
end

---@return { state: string, text: string, detail: string }?
function M.of(client)
  return by_client[client.id]
end

function M.get()
  local client = server.client()
  return client and M.of(client) or failure
end

function M.text()
  local status = M.get()
  return status and "repotune: " .. status.text or ""
end

--- A status line that the user has made is theirs to add to.
function M.join_default_statusline()
  if has_joined or not options.get().statusline then
    return
  end
  has_joined = true
  if not vim.api.nvim_get_option_info2("statusline", { scope = "global" }).was_set then
    vim.go.statusline = vim.go.statusline:gsub("%%=", "%%=%%{v:lua.require'repotune'.status()}  ", 1)
  end
end

return M
