-- The user's options, and what `repotune setup` has recorded. Both are read on use, so either may be set first.
local M = {}

local DEFAULTS = {
  enabled = true,
  next_edits = true,
  statusline = true,
  keys = {
    accept = "<Tab>",
    accept_word = "<M-Right>",
    accept_line = "<M-C-Right>",
    next = "<M-]>",
    previous = "<M-[>",
    ask = "<M-Bslash>",
    dismiss = "<C-]>",
  },
}

function M.get()
  return vim.tbl_deep_extend("force", DEFAULTS, vim.g.repotune or {})
end

-- A server that the user names replaces all recorded arguments, so a recorded key never goes to another server.
function M.server_command()
  local options = M.get()
  local recorded = vim.g.repotune_install or {}
  local command = options.command or recorded.command or { "repotune" }
  local arguments = options.server and { "--server", options.server } or options.arguments or recorded.arguments
  return vim.iter({ command, "lsp", arguments or {} }):flatten():totable()
end

function M.server_environment()
  local options = M.get()
  local recorded = vim.g.repotune_install or {}
  local uses_recorded_server = not (options.server or options.arguments)
  local key = options.api_key or uses_recorded_server and recorded.api_key
  return key and { REPOTUNE_API_KEY = key } or nil
end

return M
