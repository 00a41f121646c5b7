"""These tests drive Helix and Emacs in a terminal, key by key."""

import os
import time

import pexpect
import pytest
import tiny

pytestmark = pytest.mark.editors


def start(command, project):
    environment = os.environ | {"TERM": "xterm-256color"}
    return pexpect.spawn(command[0], [*map(str, command[1:])], cwd=project, env=environment, timeout=60)


def press(editor, *keys):
    for key in keys:
        editor.send(key)
        time.sleep(0.3)


def test_helix(configure, program, home, project):
    tiny.write_files(home, {".config/helix/languages.toml": configure("helix", "print(length(x))")})
    editor = start([program("hx"), "a.py:2:7"], project)
    editor.expect("print")
    time.sleep(5)  # it asks nothing of a server that is still starting
    press(editor, "i", "l", "e")
    editor.expect(r"length\(x\)")
    press(editor, "\t", "\r", "\x1b", ":wq\r")
    editor.expect(pexpect.EOF)
    assert (project / "a.py").read_text() == "x = [1]\nprint(length(x))\n"


def test_emacs(configure, program, home, project):
    tiny.write_files(home, {".emacs.d/init.el": configure("emacs", "print(length(x))")})
    editor = start([program("emacs"), "-nw", "--no-splash", "+2:7", "a.py"], project)
    editor.expect("Connected")
    press(editor, "l", "e", "n")
    editor.expect(r"gth\(x\)")
    press(editor, "\t", "\x18\x13", "\x18\x03")
    editor.expect(pexpect.EOF)
    assert (project / "a.py").read_text() == "x = [1]\nprint(length(x))\n"
