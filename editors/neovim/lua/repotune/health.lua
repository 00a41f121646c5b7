-- `:checkhealth repotune`.
local M = {}

local function check_command(command)
  if vim.fn.executable(command[1]) == 1 then
    vim.health.ok("The language server is `" .. table.concat(command, " ") .. "`.")
  else
    vim.health.error(command[1] .. " cannot be run.", "Run `repotune setup neovim --install`, or set `command`.")
  end
end

local function check_clients()
  local clients = vim.lsp.get_clients({ name = "repotune" })
  if #clients == 0 then
    vim.health.warn("No language server is running.", "Open a file of code, and try :RepotuneWhy there.")
  end
  for _, client in ipairs(clients) do
    local status = require("repotune.status").of(client) or { state = "busy", detail = "It is starting." }
    local report = ({ ready = vim.health.ok, failed = vim.health.error })[status.state] or vim.health.warn
    report(("%s: %s"):format(client.root_dir, status.detail))
  end
end

function M.check()
  vim.health.start("repotune")
  if vim.fn.has("nvim-0.12") == 0 then
    return vim.health.error("Neovim 0.12 or later is needed.")
  end
  check_command(require("repotune.options").server_command())
  check_clients()
  vim.health.info("`repotune doctor --editor FILE` tries each step from outside the editor.")
end

return M
