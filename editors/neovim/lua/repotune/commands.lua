-- What the user's commands do. The server decides, and these show its answer.
local options = require("repotune.options")
local server = require("repotune.server")
local status = require("repotune.status")

local M = {}

local SCOPES = { "hour", "language", "folder" }

local function say(text, level)
  vim.notify("repotune: " .. text, level)
end

function M.why_no_server()
  local failure = status.get()
  if failure then
    return failure.detail
  end
  if not options.get().enabled then
    return "`vim.g.repotune.enabled` is false."
  end
  if vim.bo.buftype ~= "" or vim.bo.filetype == "" then
    return "Only files with a 'filetype' get suggestions."
  end
  return "The language server has not started yet. See :checkhealth repotune."
end

local function ask(method, params, on_result)
  local client = server.client()
  if not client then
    return say(M.why_no_server(), vim.log.levels.WARN)
  end
  client:request(method, params, function(failure, result)
    if failure then
      say(failure.message, vim.log.levels.WARN)
    else
      on_result(result)
    end
  end)
end

function M.why()
  -- The server shows the answer itself.
  ask("workspace/executeCommand", { command = "repotune.why" }, function() end)
end

function M.switch(to, folder)
  require("repotune").dismiss()
  ask("repotune/switch", { to = to, uri = vim.uri_from_bufnr(0), folder = folder }, say)
end

function M.off(scope, folder)
  if scope and not vim.list_contains(SCOPES, scope) then
    return say("Write :RepotuneOff hour, language or folder.", vim.log.levels.WARN)
  end
  M.switch(scope or "hour", scope == "folder" and folder and vim.fs.abspath(vim.fs.normalize(folder)) or nil)
end

function M.complete_off(begun, line)
  if line:find("%sfolder%s") then
    return vim.fn.getcompletion(begun, "dir")
  end
  return vim.tbl_filter(function(scope)
    return vim.startswith(scope, begun)
  end, SCOPES)
end

function M.train()
  ask("repotune/trainingCommand", vim.empty_dict(), function(command)
    vim.cmd("botright 12new")
    vim.fn.jobstart(command, { term = true })
    vim.cmd("normal! G")
    vim.cmd.wincmd("p")
  end)
end

function M.report()
  ask("repotune/reportPage", vim.empty_dict(), function(path)
    local _, failure = vim.ui.open(path)
    say(("The report is %s%s"):format(path, failure and ". Open it in a browser." or ""))
  end)
end

function M.restart()
  vim.lsp.enable("repotune", false)
  vim.wait(2000, function()
    return #vim.lsp.get_clients({ name = "repotune" }) == 0
  end)
  vim.lsp.enable("repotune")
end

return M
