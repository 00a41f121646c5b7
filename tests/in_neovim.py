"""Looking at a real Neovim, and typing in it."""

from serving import wait_until

_DRAWN_TEXT = """
local shown = ""
local namespace = vim.api.nvim_get_namespaces()[...] or -1
for _, mark in ipairs(vim.api.nvim_buf_get_extmarks(0, namespace, 0, -1, { details = true })) do
  for _, chunk in ipairs(mark[4].virt_text or {}) do shown = shown .. chunk[1] end
  for _, line in ipairs(mark[4].virt_lines or {}) do shown = shown .. "\\n" .. line[1][1] end
end
return shown
"""


def drawn(editor, namespace=""):
    return editor.exec_lua(_DRAWN_TEXT, namespace)


def wait_for_ghost(editor, text):
    wait_until(lambda: drawn(editor).startswith(text))


def line_after(editor, keys, number):
    before = editor.current.buffer.api.get_changedtick()
    editor.input(keys)
    wait_until(lambda: editor.current.buffer.api.get_changedtick() != before)
    return editor.current.buffer[number]


def wait_for_lines(editor, lines):
    try:
        wait_until(lambda: editor.current.buffer[:] == lines)
    finally:
        assert editor.current.buffer[:] == lines


def status_of(editor):
    return editor.exec_lua("return require('repotune').status()")


def said_after(editor, command):
    editor.command(f"messages clear | {command}")
    wait_until(lambda: "repotune" in editor.command_output("messages"))
    return editor.command_output("messages")
