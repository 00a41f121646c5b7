# What `repotune setup` prints. $names are filled with quoted strings, and a line with $key is left out if there is none.
neovim:  # app/editors/neovim.py has its text, which loads our plugin
  protocol: lsp
  where: init.lua, from Neovim 0.12, or run this again with --install
helix:
  protocol: lsp
  where: languages.toml, with one [[language]] for each that you write. Suggestions are in the completion menu
  text: |
    [language-server.repotune]
    command = $program
    args = [$arguments]
    environment = { REPOTUNE_API_KEY = $key }
    timeout = 120

    [[language]]
    name = "python"
    language-servers = ["pylsp", "repotune"]
emacs:
  protocol: lsp
  where: init.el, from Emacs 30. Eglot runs one server a buffer, so this takes the place of your language's own
  text: |
    (require 'eglot)
    (setenv "REPOTUNE_API_KEY" $key)
    (add-to-list 'eglot-server-programs '(prog-mode . ($spaced_command)))
    (setq eglot-connect-timeout 120)
    (add-hook 'prog-mode-hook #'eglot-ensure)
    (add-hook 'prog-mode-hook #'completion-preview-mode)
vim:
  protocol: http
  where: your vimrc or init.vim, before the plugin ggml-org/llama.vim loads. It needs curl. Tab accepts
  text: |
    let g:llama_config = {
        \ 'endpoint_fim': $infill,
        \ 'api_key': $key,
        \ 'show_info': 0,
        \ }
minuet:
  protocol: http
  where: init.lua, after the plugin milanglacier/minuet-ai.nvim has loaded. Alt-a accepts
  text: |
    require("minuet").setup({
      provider = "openai_fim_compatible",
      n_completions = 1,
      request_timeout = 10,
      -- repotune trims its own suggestions, and knows which brackets are still open.
      after_cursor_filter_length = 0,
      before_cursor_filter_length = 0,
      provider_options = { openai_fim_compatible = {
        name = "repotune",
        model = "repotune",
        end_point = $completions,
        api_key = function() return $any_key end,
      } },
      virtualtext = { auto_trigger_ft = { "*" }, keymap = { accept = "<A-a>" } },
    })
vscode:
  protocol: http
  where: settings.json, with the extension ggml-org.llama-vscode. With --install you get our own extension instead
  text: |
    {
      "llama-vscode.endpoint": $url,
      "llama-vscode.api_key": $key,
      "llama-vscode.ask_install_llamacpp": false
    }
jetbrains: &tabby
  protocol: http
  where: ~/.tabby-client/agent/config.toml, which all of Tabby's plugins read
  text: |
    [server]
    endpoint = $url
    token = $key

    [anonymousUsageTracking]
    disable = true
tabby: *tabby
zed:
  protocol: http
  where: settings.json. Zed reads a key from its own provider settings
  text: |
    {
      "edit_predictions": {
        "provider": "open_ai_compatible_api",
        "open_ai_compatible_api": {
          "api_url": $completions,
          "model": "repotune",
          "prompt_format": "qwen",
          "max_output_tokens": 128
        }
      }
    }
# With "qwen" and "coder" in the name, Continue sends other files and the path as such, and not as comments.
continue:
  protocol: http
  where: Continue's config.yaml, for VS Code. In a JetBrains editor, use `repotune setup continue-jetbrains` instead
  text: |
    models:
      - name: repotune
        provider: llama.cpp
        model: repotune-qwen-coder
        apiBase: $url
        apiKey: $key
        roles: [autocomplete]
        autocompleteOptions:
          modelTimeout: 3000
continue-jetbrains:
  protocol: http
  where: Continue's config.yaml, for a JetBrains editor
  text: |
    models:
      - name: repotune
        provider: llama.cpp
        model: repotune-qwen-coder-jetbrains
        apiBase: $url
        apiKey: $key
        roles: [autocomplete]
        autocompleteOptions:
          modelTimeout: 3000
