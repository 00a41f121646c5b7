local options = require("repotune.options")
local other_servers = require("repotune.other_servers")
local status = require("repotune.status")

---@type vim.lsp.Config
return {
  cmd = function(dispatchers)
    return vim.lsp.rpc.start(options.server_command(), dispatchers, { env = options.server_environment() })
  end,
  init_options = { plugin = true },
  -- Nearly all other servers count in these units, and some plugins warn of a buffer that has two kinds.
  capabilities = { general = { positionEncodings = { "utf-16" } } },

  root_dir = function(buffer, start_in)
    if not options.get().enabled then
      return
    end
    local program = options.server_command()[1]
    if vim.fn.executable(program) == 0 then
      return status.fail(("%s cannot be run. Install repotune, or set its `command`."):format(program))
    end
    -- A file outside any repository goes to the working folder's server, so that no second model loads.
    start_in(vim.fs.root(buffer, ".git") or vim.fs.root(vim.fn.getcwd(), ".git") or vim.fn.getcwd())
  end,

  on_attach = function(client, buffer)
    -- Neovim's own ghost text, which the user may have on for other servers, would show each suggestion twice.
    vim.lsp.inline_completion.enable(false, { client_id = client.id })
    require("repotune.events").attach(buffer)
  end,

  on_exit = function(code, _, client_id)
    vim.schedule(function()
      status.forget(client_id)
      if code ~= 0 then
        status.fail("The language server has ended. `repotune doctor --editor .` says why.")
      end
    end)
  end,

  handlers = {
    ["repotune/status"] = function(_, told, context)
      status.receive(context.client_id, told)
    end,
    ["repotune/names"] = function(_, params)
      return other_servers.names(params)
    end,
    ["repotune/definitions"] = function(_, params)
      return other_servers.definitions(params)
    end,
    ["$/progress"] = function(_, progress)
      require("repotune.suggestion").receive(progress.token, progress.value)
    end,
  },
}
